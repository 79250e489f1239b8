{% extends "hierarchy.stan" %}
{% block functions %}
  // The log chance of each choice. An `at_` is an effect's index, or 0 if it is not in use.
  vector log_chances(vector effect, data array[] int choice, data array[] real reward,
                     data int arms, data int at_loss_rate, data int at_decay,
                     data int at_perseveration, data int at_lapse) {
    real rate = inv_logit(effect[1]);
    real sensitivity = exp(effect[2]) / 10;
    real loss_rate = at_loss_rate ? inv_logit(effect[at_loss_rate]) : rate;
    real decay = at_decay ? inv_logit(effect[at_decay] - 2) : 0;
    real lapse = at_lapse ? inv_logit(effect[at_lapse] - 3) : 0;
    vector[arms] value = rep_vector(50, arms);
    vector[size(choice)] log_chance;
    for (t in 1:size(choice)) {
      int arm = choice[t];
      vector[arms] utility = sensitivity * value;
      if (at_perseveration && t > 1) utility[choice[t - 1]] += effect[at_perseveration];
      log_chance[t] = utility[arm] - log_sum_exp(utility);
      if (at_lapse) log_chance[t] = log_mix(lapse, -log(arms), log_chance[t]);

      real error = reward[t] - value[arm];
      real learned = value[arm] + (error > 0 ? rate : loss_rate) * error;
      if (at_decay) value += decay * (50 - value);
      value[arm] = learned;
    }
    return log_chance;
  }
{% endblock %}
{% block likelihood -%}
log_chances(effect[:, g], choice[g, 1:n], reward[g], options,
          at_loss_rate_logit, at_decay_logit, at_perseveration, at_lapse_logit)
{%- endblock %}
