{% extends "hierarchy.stan" %}
{% block functions %}
  // The right option's lead after a Kalman filter has seen the forced plays.
  real learned_difference(real first_logit, real final_logit, data array[] int side,
                          data array[] real reward) {
    real drift = inv_logit(final_logit) * exp(final_logit);
    vector[2] expected = rep_vector(50, 2);
    vector[2] uncertainty = rep_vector(exp(first_logit), 2);
    for (play in 1:size(side)) {
      real rate = uncertainty[side[play]] / (uncertainty[side[play]] + 1);
      expected[side[play]] += rate * (reward[play] - expected[side[play]]);
      uncertainty[side[play]] = rate;
      uncertainty += drift;
    }
    return expected[2] - expected[1];
  }

  // The log chance of each first free choice. The effects are bias, bonus, log noise, its rise
  // under unequal information, then directed and random exploration at each longer horizon.
  // `at_rates` is the index of the two learning rates, or 0 for the logistic model.
  vector log_chances(vector effect, data array[] int choice, data array[] int horizon,
                     data array[] real information, data array[] real difference,
                     data array[,] int side, data array[,] real reward, data int at_rates) {
    vector[size(choice)] log_chance;
    for (t in 1:size(choice)) {
      real bonus = effect[2];
      real log_noise = effect[3] + abs(information[t]) * effect[4];
      if (horizon[t] > 1) {
        bonus += effect[2 * horizon[t] + 1];
        log_noise += effect[2 * horizon[t] + 2];
      }
      real noise = 8 * exp(log_noise) * (at_rates ? 1 : sqrt2());
      real lead = at_rates
          ? learned_difference(effect[at_rates], effect[at_rates + 1], side[t], reward[t])
          : difference[t];
      real for_right = (lead + 10 * (bonus * information[t] + effect[1])) / noise;
      log_chance[t] = log_inv_logit(choice[t] == 2 ? for_right : -for_right);
    }
    return log_chance;
  }
{% endblock %}
{% block data %}
  array[games, rounds] int<lower=1> horizon;  // 1 is the shortest in the study, 2 the next
  array[games, rounds] real information;      // 1 if the right was played less, -1 if more
  array[games, rounds] real difference;       // observed mean, right minus left
  array[games, rounds, 4] int<lower=1, upper=2> forced_side;
  array[games, rounds, 4] real forced_reward;
{% endblock %}
{% block likelihood -%}
log_chances(effect[:, g], choice[g, 1:n], horizon[g], information[g],
          difference[g], forced_side[g], forced_reward[g], at_rates)
{%- endblock %}
