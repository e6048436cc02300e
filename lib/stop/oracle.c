#include "stop/oracle.h"

#include <math.h>

static const double TIMEOUT_REWARD = -1;

/* The oracle halts on a tie. Rounding can make equal sums of decimals differ, so an advantage this close to 0
 * counts as a tie. */
static const double TIE_TOLERANCE = 1e-12;

/* The function f of the budget cost model, with Chess Meta-control's constants. */
static double time_pressure(int steps_left)
{
    const double lambda = 18.537, p = 2.8, tau = 2.5;
    return lambda * pow(steps_left + tau, 1 - p);
}

double step_cost(const struct cost_settings *s, int step, int nodes, int budget)
{
    if (s->model == COST_LINEAR)
        return s->step_cost;
    if (s->model == COST_POWER)
        return s->step_cost * (pow(step + 1, s->exponent) - pow(step, s->exponent));
    int steps_left = budget - step;
    return s->maintenance * pow(nodes / 30.0, 1.1) + time_pressure(steps_left - 1) -
           time_pressure(steps_left);
}

int oracle_solve(struct step_reward *step_rewards, int length, int budget)
{
    int stop = length - 1;
    double next_value = length == budget ? TIMEOUT_REWARD : step_rewards[length - 1].reward;
    for (int t = length - 1; t >= 0; t--) {
        struct step_reward *s = &step_rewards[t];
        s->advantage = next_value - s->cost - s->reward;
        if (fabs(s->advantage) < TIE_TOLERANCE)
            s->advantage = 0;
        if (s->advantage <= 0)
            stop = t;
        next_value = oracle_value(s);
    }
    return stop;
}

double stop_return(const struct step_reward *step_rewards, int stop)
{
    double paid = 0;
    for (int t = 0; t < stop; t++)
        paid += step_rewards[t].cost;
    return step_rewards[stop].reward - paid;
}

static int count_direction_changes(const struct step_reward *step_rewards, int length)
{
    int changes = 0, direction = 0;
    for (int t = 1; t < length; t++) {
        int sign = (step_rewards[t].reward > step_rewards[t - 1].reward) -
                   (step_rewards[t].reward < step_rewards[t - 1].reward);
        changes += sign * direction < 0;
        direction = sign ? sign : direction;
    }
    return changes;
}

struct difficulty difficulty_of(const struct step_reward *step_rewards, int length, double value)
{
    if (length == 1)
        return (struct difficulty){0};
    double high = -INFINITY, low = INFINITY, best = -INFINITY, second = -INFINITY, sum = 0, paid = 0;
    for (const struct step_reward *s = step_rewards; s < step_rewards + length; paid += s++->cost) {
        double returned = s->reward - paid;
        high = fmax(high, s->reward), low = fmin(low, s->reward);
        second = fmax(second, fmin(best, returned)), best = fmax(best, returned);
        sum += returned;
    }
    double squares = 0, weights = 0, weighted = 0;
    paid = 0;
    for (const struct step_reward *s = step_rewards; s < step_rewards + length; paid += s++->cost) {
        double returned = s->reward - paid;
        squares += pow(returned - sum / length, 2);
        weights += exp(returned - best);
        weighted += exp(returned - best) * (returned - best);
    }
    return (struct difficulty){
        .range = high - low,
        .second_best_gap = best - second,
        .variance = squares / length,
        .entropy = log(weights) - weighted / weights,
        .regret_of_halting = value - step_rewards[0].reward,
        .curvature = count_direction_changes(step_rewards, length),
    };
}
