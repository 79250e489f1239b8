{#- Every family's program extends this one. `standalone` fixes the settings and priors in the text,
    for a researcher to edit; otherwise they are data, so that one build serves every variant. -#}
functions {
{% block functions %}{% endblock %}
}
data {
  int<lower=1> people;
  int<lower=1> games;
  int<lower=1> rounds;                        // in the longest game
  int<lower=2> options;
  int<lower=1> traits;                        // counting the intercept
  array[games] int<lower=1, upper=people> person;
  array[games] int<lower=1, upper=rounds> length;
  array[games] int<lower=0, upper=rounds> fitted;  // later rounds are held out
  matrix[games, traits] design;               // 1, then the centred traits
  array[games, rounds] int<lower=1, upper=options> choice;
{% block data %}
  array[games, rounds] real reward;
{% endblock %}
{% if standalone %}
}
transformed data {
{% endif %}
{% for declaration, value in settings %}
  {{ declaration }}{% if standalone %} = {{ value }}{% endif %};
{% endfor %}
{% if not standalone %}
}
transformed data {
{% endif %}
{% block derived %}{% endblock %}
}
parameters {
  vector[n_shared] shared;
  array[traits] row_vector[n_effects] gamma;
  vector<lower=0>[n_effects] tau;
  cholesky_factor_corr[n_effects] cholesky;
  matrix[n_effects, people] xi;
}
{% macro effects() %}
  matrix[n_effects, traits] slopes;
  for (k in 1:traits) slopes[:, k] = gamma[k]';
  matrix[n_effects, games] effect
      = slopes * design' + (diag_pre_multiply(tau, cholesky) * xi)[:, person];
{%- endmacro %}
model {
  shared ~ normal(shared_mean, shared_sd);
  for (k in 1:traits) gamma[k] ~ normal(gamma_mean[k], gamma_sd[k]);
  // Exponential; or normal, where an earlier fit gave tau a mean and a weight.
  target += -dot_product(tau_rate, tau) - dot_self((tau - tau_mean) .* tau_weight) / 2;
  cholesky ~ lkj_corr_cholesky(lkj);
  to_vector(xi) ~ std_normal();

{{ effects() }}
  for (g in 1:games) {
    int n = fitted[g];
{% block target %}
    int each = 0;
    if (n > 0) target += sum({% block likelihood %}{% endblock %});
{% endblock %}
  }
}
{% if standalone %}
generated quantities {
  array[games] vector[rounds] log_lik = rep_array(rep_vector(0, rounds), games);
  {
{{ effects() | indent(2, first=true) }}
    for (g in 1:games) {
      int n = length[g];
      int each = 1;
      log_lik[g, 1:n] = {{ self.likelihood() }};
    }
  }
}
{% endif %}
