/* Optimal stopping of a search, with hindsight. This header defines the terms that all of lib/stop uses.
 *
 * An episode is one search of `length` steps, seen as a reinforcement-learning problem with two actions. At
 * step t the agent either halts and receives that step's halt reward, or pays the step's cost and continues.
 * The return is the halt reward less the costs paid. The oracle knows all the rewards in advance, and finds
 * the best return by backward induction. A rule's regret is the oracle's return less its own. */
#pragma once

#include <stdbool.h>

/* The cost of continuing at step t, where c is step_cost, e is the exponent, and T steps of budget remain:
 *   linear  c
 *   power   c * ((t + 1)^e - t^e)
 *   budget  f(T - 1) - f(T) + maintenance * (nodes / 30)^1.1, with f(T) = 18.537 * (T + 2.5)^-1.8 */
#define COST_WORDS "linear|power|budget"
enum cost_model { COST_LINEAR, COST_POWER, COST_BUDGET };

struct cost_settings {
    int model; /* an enum cost_model */
    double step_cost, exponent, maintenance;
};

/* Returns the cost of continuing at `step`. The tree has `nodes` nodes, and the episode began with `budget`
 * steps to spend. */
double step_cost(const struct cost_settings *settings, int step, int nodes, int budget);

/* One step of an episode. */
struct step_reward {
    double reward;    /* for halting here */
    double cost;      /* of continuing */
    double advantage; /* the best return after continuing, less `reward` */
};

/* Fills in every step's advantage, and returns the oracle's stop: the first step whose advantage is not
 * positive. `budget` is 0 if there is none. Continuing from the budget's last step loses on time, for a
 * reward of -1. */
int oracle_solve(struct step_reward *step_rewards, int length, int budget);

/* Returns the reward at step `stop`, less the costs of the steps before it. */
double stop_return(const struct step_reward *step_rewards, int stop);

/* Measures of how much the choice of stop matters in an episode. */
struct difficulty {
    double range;             /* the highest halt reward less the lowest */
    double second_best_gap;   /* the best stop's return less the second best's */
    double variance, entropy; /* of the returns of all stops; the entropy is their softmax's, in nats */
    double regret_of_halting; /* the regret of halting at step 0 */
    int curvature;            /* how often the halt rewards change direction */
};

struct difficulty difficulty_of(const struct step_reward *step_rewards, int length, double oracle_value);

/* Returns the oracle's return from step_rewards[0] on, once oracle_solve has run. It equals the return of the
 * best stop, unless losing on time is better than every stop. */
static inline double oracle_value(const struct step_reward *step_rewards)
{
    return step_rewards[0].reward + (step_rewards[0].advantage > 0 ? step_rewards[0].advantage : 0);
}
