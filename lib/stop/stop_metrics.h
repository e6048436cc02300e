/* How a controller does on held-out episodes: as a rule, and step by step against the oracle. */
#pragma once

#include "stop/controller.h"

enum { SCORED_STEPS = 16 }; /* have an accuracy of their own */

struct stop_metrics {
    double episodes, regret, stops, exact_stops;
    double steps, squared_error, absolute_error, squared_advantage, cross_entropy;
    double by_action[2][2];          /* steps, by the oracle's action and then by agreement */
    double by_step[SCORED_STEPS][2]; /* by agreement */
};

void stop_metrics_add(struct stop_metrics *card, const struct episode *episode, const float *continue_scores);
void stop_metrics_emit(const struct stop_metrics *card, bool predicts_advantage, struct str *out);

static inline double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

/* -log of the chance that an urge, as a logit, gives to going on or to halting. */
static inline double neg_logprob(double continue_score, bool goes_on)
{
    double against = goes_on ? -continue_score : continue_score;
    return fmax(against, 0) + log1p(exp(-fabs(against)));
}
