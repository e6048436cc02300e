/* What thinking costs, and when to stop if the future is known. docs/metacontrol.md has the formulas.
 * An episode has `length` steps. At step t it may halt, for rewards[t], or pay costs[t] to go on. */
#pragma once

#include <stdbool.h>

#define COST_WORDS "linear|power|budget"
enum cost_model { COST_LINEAR, COST_POWER, COST_BUDGET };

struct cost_settings {
    int model;
    double step_cost, exponent, maintenance;
};

/* Of going on at a step, with a tree of `nodes` nodes, out of a starting `budget`. */
double step_cost(const struct cost_settings *settings, int step, int nodes, int budget);

struct step_reward {
    double reward, cost;
    double advantage; /* of going on over halting, if all later choices are the best */
};

/* Fills in the advantages, and returns the first step that halts. With a `budget`, to go on from its last
 * step is to lose on time. */
int oracle_solve(struct step_reward *step_rewards, int length, int budget);

double stop_return(const struct step_reward *step_rewards,
                   int stop); /* its reward, less the costs before it */

struct difficulty {
    double range, second_best_gap, variance, entropy, regret_of_halting;
    int curvature;
};

struct difficulty difficulty_of(const struct step_reward *step_rewards, int length, double oracle_value);

/* Of the best policy; more than any stop returns only where losing on time beats every reward. */
static inline double oracle_value(const struct step_reward *step_rewards)
{
    return step_rewards[0].reward + (step_rewards[0].advantage > 0 ? step_rewards[0].advantage : 0);
}
