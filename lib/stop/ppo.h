/* The arithmetic of proximal policy optimisation (Schulman et al., 2017), for the choice to go on or halt. */
#pragma once

#include "stop/stop_trainer.h"

struct transition {
    const struct search_state *state;
    bool goes_on, last; /* `last`: its episode ends with it */
    double reward;
    double neg_logprob, value; /* as the policy had them when it acted */
    double advantage, target;
};

/* Generalised advantage estimation along one environment's transitions; `next_value` follows the last. */
void ppo_estimate(const struct ppo_settings *s, struct transition *run, long length, double next_value);

struct ppo_terms {
    double loss, entropy, kl, clipped;
};

/* Adds a transition's terms to the sums, and returns the gradient of its loss. */
struct controller_output ppo_loss(const struct ppo_settings *s, const struct transition *t,
                                  struct controller_output now, struct ppo_terms *sums);
