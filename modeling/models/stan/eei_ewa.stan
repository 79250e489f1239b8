{% extends "hierarchy.stan" %}
{% block functions %}
  // Transition probabilities between explore, exploit and inertia. The last state in use is the
  // reference, and states not in use are never entered.
  array[] real transitions(vector logits, int states) {
    array[9] real chance = rep_array(0, 9);
    for (from in 1:states) {
      real sum_of_odds = 1;
      for (to in 1:(states - 1)) {
        chance[3 * from - 3 + to] = exp(logits[(from - 1) * (states - 1) + to]);
        sum_of_odds += chance[3 * from - 3 + to];
      }
      for (to in 1:(states - 1)) chance[3 * from - 3 + to] /= sum_of_odds;
      chance[3 * from - 3 + states] = inv(sum_of_odds);
    }
    return chance;
  }

  real log_rival_weight(real sensitivity, array[] real attraction, int chosen) {
    int first = chosen == 1 ? 2 : 1;
    real log_weight = sensitivity * attraction[first];
    for (arm in (first + 1):size(attraction)) {
      if (arm != chosen) log_weight = log_sum_exp(log_weight, sensitivity * attraction[arm]);
    }
    return log_weight;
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
    array[9] real after_good = transitions(head(effect, moves), states);
    array[18] real move = append_array(after_good, stationary
        ? after_good : transitions(head(effect, moves) + tail(shared, moves), states));

    // Every operation on a parameter costs a node of the autodiff tape, so this loop does few.
    array[arms] real total = rep_array(50, arms);  // attraction times experience
    array[arms] real experience = rep_array(1, arms);
    array[arms] real attraction = rep_array(50, arms);
    real explore_rivals;  // minus the log of the unchosen arms' summed weights
    real exploit_rivals;
    real explore = 1;
    real exploit = 0;
    real inertia = 0;
    real zero = 0;
    vector[n] log_chance = rep_vector(zero, n);
    log_chance[1] = -log(arms);
    for (t in 2:n) {
      int last = choice[t - 1];
      int now = choice[t];
      int d = 9 * disappointed[t - 1];
      total[last] = fma(phi, total[last], reward[t - 1]);
      experience[last] = fma(rho, experience[last], 1);
      attraction[last] = total[last] / experience[last];
      if (t == 2 || now != last) {  // the rivals stand still while a choice is repeated
        explore_rivals = -log_rival_weight(lambda_explore, attraction, now);
        exploit_rivals = -log_rival_weight(lambda_exploit, attraction, now);
      }

      real to_explore = fma(explore, move[d + 1], exploit * move[d + 4]);
      real to_exploit = fma(explore, move[d + 2], exploit * move[d + 5]);
      real to_inertia = now == last ? fma(explore, move[d + 3], exploit * move[d + 6]) : zero;
      if (t > 2 && last == choice[t - 2]) {  // only a repeat can have been inertia
        to_explore = fma(inertia, move[d + 7], to_explore);
        to_exploit = fma(inertia, move[d + 8], to_exploit);
        if (now == last) to_inertia = fma(inertia, move[d + 9], to_inertia);
      }
      explore = to_explore * inv_logit(fma(lambda_explore, attraction[now], explore_rivals));
      exploit = to_exploit * inv_logit(fma(lambda_exploit, attraction[now], exploit_rivals));
      inertia = to_inertia;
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

  real game_sum(array[] int choice, int start, int end, vector effect, vector shared,
                data array[] real reward, data array[] int disappointed, data int arms,
                data int states, data int learns, data int stationary) {
    return sum(log_chances(effect, shared, choice, reward, disappointed, arms,
                           states, learns, stationary, 0));
  }
{% endblock %}
{% block target %}
    // In one piece, so on one thread. It differentiates each game at once, while that game's
    // tape is still in the processor's cache.
    if (n > 0) target += reduce_sum_static(game_sum, choice[g, 1:n], n, effect[:, g], shared,
        reward[g], disappointed[g], options, states, learns, stationary);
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
          options, states, learns, stationary, 1)
{%- endblock %}
