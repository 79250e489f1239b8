{% extends "hierarchy.stan" %}
{% block functions %}
  // Transition probabilities between explore, exploit and inertia. The last state in use is the
  // reference, and states not in use are never entered.
  array[] real transitions(vector logits, int states) {
    array[9] real chance = rep_array(0, 9);
    for (from in 1:states) {
      vector[states] row = rep_vector(0, states);
      for (to in 1:(states - 1)) row[to] = logits[(from - 1) * (states - 1) + to];
      chance[(3 * from - 2):(3 * from - 3 + states)] = to_array_1d(softmax(row));
    }
    return chance;
  }

  // The log chance of each choice, by the forward algorithm. Unless `each`, rounds are pooled
  // until underflow threatens, which is quicker and leaves the sum the same.
  vector log_chances(vector effect, vector shared, data array[] int choice,
                     data array[] real reward, data array[] int disappointed, data int arms,
                     data int states, data int learns, data int stationary, data int each) {
    int n = size(choice);
    int moves = states * (states - 1);
    real lambda_explore = 0;
    real lambda_exploit = 1;
    real rho = 1;
    real phi = 1;
    if (learns) {
      // With one state, the explore slot holds it.
      lambda_explore = inv_logit(states == 1 ? effect[1] : shared[1]);
      if (states > 1) lambda_exploit = inv_logit(shared[1] + exp(effect[moves + 1]));
      rho = inv_logit(effect[moves + 2]);
      phi = inv_logit(effect[moves + 3]);
    }
    array[2, 9] real move;  // after a good reward, and after a disappointing one
    move[1] = transitions(head(effect, moves), states);
    move[2] = stationary ? move[1] : transitions(head(effect, moves) + tail(shared, moves), states);

    array[arms] real total = rep_array(50, arms);  // attraction times experience
    array[arms] real experience = rep_array(1, arms);
    array[arms] real explore_weight = rep_array(exp(50 * lambda_explore), arms);
    array[arms] real exploit_weight = rep_array(exp(50 * lambda_exploit), arms);
    real explore = 1;
    real exploit = 0;
    real inertia = 0;
    real zero = 0;
    vector[n] log_chance = rep_vector(zero, n);
    log_chance[1] = -log(arms);
    for (t in 2:n) {
      int last = choice[t - 1];
      int now = choice[t];
      int d = disappointed[t - 1] + 1;
      total[last] = fma(phi, total[last], reward[t - 1]);
      experience[last] = fma(rho, experience[last], 1);
      real attraction = total[last] / experience[last];
      explore_weight[last] = exp(fmin(lambda_explore * attraction, 450));  // short of overflow
      exploit_weight[last] = exp(fmin(lambda_exploit * attraction, 450));

      real to_explore = fma(explore, move[d, 1], fma(exploit, move[d, 4], inertia * move[d, 7]));
      real to_exploit = fma(explore, move[d, 2], fma(exploit, move[d, 5], inertia * move[d, 8]));
      inertia = now == last
          ? fma(explore, move[d, 3], fma(exploit, move[d, 6], inertia * move[d, 9])) : zero;
      explore = to_explore * (explore_weight[now] / sum(explore_weight));
      exploit = to_exploit * (exploit_weight[now] / sum(exploit_weight));
      if (each || t == n || (explore < 1e-50 && exploit < 1e-50)) {
        real evidence = explore + exploit + inertia;
        log_chance[t] = log(evidence);
        explore /= evidence;
        exploit /= evidence;
        inertia /= evidence;
      }
    }
    return log_chance;
  }
{% endblock %}
{% block derived %}
  // A reward disappoints when it is no more than the mean of 50 and the earlier rewards.
  array[games, rounds] int disappointed;
  for (g in 1:games) {
    real reward_sum = 50;
    real weight = 1;
    for (t in 1:rounds) {
      disappointed[g, t] = reward[g, t] * weight <= reward_sum;
      reward_sum = discount * reward_sum + reward[g, t];
      weight = discount * weight + 1;
    }
  }
{% endblock %}
{% block likelihood -%}
log_chances(effect[:, g], shared, choice[g, 1:n], reward[g], disappointed[g],
          options, states, learns, stationary, each)
{%- endblock %}
