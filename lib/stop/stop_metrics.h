/* Metrics of a controller on held-out episodes: the regret of its stops, and its agreement with the oracle at
 * each step. The trainers' losses also use the two logistic functions here. */
#pragma once

#include "stop/controller.h"

enum { SCORED_STEPS = 16 }; /* accuracy is also reported separately for this many first steps */

/* Running sums, which start at zero. */
struct stop_metrics {
    double episodes, regret, stops, exact_stops; /* over episodes; `stops` sums the steps of halting */
    double steps, squared_error, absolute_error, squared_advantage, cross_entropy; /* over steps */
    double by_action[2][2];          /* counts of steps: [the oracle continues][the controller agrees] */
    double by_step[SCORED_STEPS][2]; /* counts of steps: [step][the controller agrees] */
};

/* Adds an episode, given the controller's score at each of its steps. */
void stop_metrics_add(struct stop_metrics *metrics, const struct episode *episode,
                      const float *continue_scores);

/* Adds the means to an open JSON object. mse, zero_mse and mae appear only if `predicts_advantage`. zero_mse
 * is the baseline of always predicting 0. */
void stop_metrics_emit(const struct stop_metrics *metrics, bool predicts_advantage, struct str *out);

static inline double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

/* Returns -log P(action), where the score is the logit of continuing. This form of softplus cannot
 * overflow. */
static inline double neg_logprob(double continue_score, bool continues)
{
    double against = continues ? -continue_score : continue_score;
    return fmax(against, 0) + log1p(exp(-fabs(against)));
}
