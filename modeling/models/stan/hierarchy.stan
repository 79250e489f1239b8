{#- Every family's program extends this one. `standalone` fixes the settings and priors in the text,
    for a researcher to edit; otherwise they are data, so that one build serves any priors. -#}
functions {
{% block functions %}{% endblock %}
}
data {
  int<lower=1> people;
  int<lower=1> cells;                         // a cell is a person's games in one condition and session
  int<lower=0, upper=1> repeated;             // whether people have several cells
  int<lower=1> games;
  int<lower=1> rounds;                        // in the longest game
  int<lower=2> options;
  int<lower=1> traits;                        // counting the intercept
  array[games] int<lower=1, upper=people> person;
  array[games] int<lower=1, upper=cells> cell;
  array[games] int<lower=1, upper=rounds> length;
  array[games] int<lower=0, upper=rounds> fitted;  // later rounds are held out
  matrix[games, traits] design;               // 1, then the centred traits
  vector<lower=0>[traits] prior_sd;           // the default for each, which allows for its units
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
  int n_within = repeated * n_effects;
{% block derived %}{% endblock %}
}
parameters {
  vector[n_shared] shared;
  array[traits] row_vector[n_effects] gamma;
  vector<lower=0>[n_effects] tau;
  cholesky_factor_corr[n_effects] cholesky;
  vector<lower=0>[n_within] tau_within;
  matrix[n_effects, people] xi;
  matrix[n_within, cells] epsilon;
}
{% macro effects() %}
  matrix[n_effects, traits] slopes;
  for (k in 1:traits) slopes[:, k] = gamma[k]';
  matrix[n_effects, games] effect
      = slopes * design' + (diag_pre_multiply(tau, cholesky) * xi)[:, person];
  if (repeated) effect += diag_pre_multiply(tau_within, epsilon)[:, cell];
{%- endmacro %}
model {
  shared ~ normal(shared_mean, shared_sd);
  for (k in 1:traits) gamma[k] ~ normal(gamma_mean[k], gamma_sd[k]);
  // Exponential; or normal, where an earlier fit gave tau a mean and a weight.
  int n_taus = n_effects + n_within;
  vector[n_taus] taus = append_row(tau, tau_within);
  target += -dot_product(tau_rate[:n_taus], taus)
            - dot_self((taus - tau_mean[:n_taus]) .* tau_weight[:n_taus]) / 2;
  cholesky ~ lkj_corr_cholesky(lkj);
  to_vector(xi) ~ std_normal();
  to_vector(epsilon) ~ std_normal();

{{ effects() }}
  for (g in 1:games) {
    int n = fitted[g];
{% block target %}
    if (n > 0) target += sum({% block likelihood %}{% endblock %});
{% endblock %}
  }
}
generated quantities {
{% if standalone %}
  array[games] vector[rounds] log_lik = rep_array(rep_vector(0, rounds), games);
  matrix[people, n_effects] person_effect = rep_matrix(0, people, n_effects);  // over their games
{% for line in typical %}
{{ line }}
{% endfor %}
{% else %}
  vector[people] log_likelihood = rep_vector(0, people);
{% endif %}
  {
{{ effects() | indent(2, first=true) }}
{% if standalone %}
    vector[people] played = rep_vector(0, people);
    for (g in 1:games) played[person[g]] += 1;
{% endif %}
    for (g in 1:games) {
      int n = length[g];
{% if standalone %}
      log_lik[g, 1:n] = {{ self.likelihood() }};
      person_effect[person[g]] += effect[:, g]' / played[person[g]];
{% else %}
      log_likelihood[person[g]] += sum({{ self.likelihood() }});
{% endif %}
    }
  }
}
