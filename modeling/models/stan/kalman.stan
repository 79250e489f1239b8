{% extends "hierarchy.stan" %}
{% block functions %}
  // The log chance of each choice. An `at_` is an effect's index, or 0 if it is not in use.
  // Variances are multiples of the reward's variance.
  vector log_chances(vector effect, data array[] int choice, data array[] real reward,
                     data int arms, data int at_bonus, data int at_noise) {
    real drift = exp(effect[1] - 2);
    real noise = 10 * exp(effect[2]);
    real bonus = at_bonus ? 10 * effect[at_bonus] : 0;
    real uncertainty_noise = at_noise ? 10 * exp(effect[at_noise]) : 0;
    vector[arms] expected = rep_vector(50, arms);
    vector[arms] uncertainty = rep_vector(1, arms);
    vector[size(choice)] log_chance;
    for (t in 1:size(choice)) {
      int arm = choice[t];
      vector[arms] utility = (expected + bonus * sqrt(uncertainty))
                             / (noise + uncertainty_noise * sqrt(mean(uncertainty)));
      log_chance[t] = utility[arm] - log_sum_exp(utility);

      real gain = uncertainty[arm] / (uncertainty[arm] + 1);
      expected[arm] += gain * (reward[t] - expected[arm]);
      uncertainty[arm] = gain;
      uncertainty += drift;
    }
    return log_chance;
  }
{% endblock %}
{% block likelihood -%}
log_chances(effect[:, g], choice[g, 1:n], reward[g], options,
          at_uncertainty_bonus, at_log_uncertainty_noise)
{%- endblock %}
