/* Proximal policy optimisation (PPO; Schulman et al., 2017) for the choice between continuing and halting.
 * The policy continues with probability sigmoid(continue_score), and the controller's second output is the
 * value function. The training loop is fit_by_ppo; this header exposes its two formulas. */
#pragma once

#include "stop/stop_trainer.h"

/* One action in one environment. */
struct transition {
    const struct search_state *state;
    bool continues; /* the action */
    bool done;      /* the episode ended with this action */
    double reward;
    double neg_logprob, value; /* -log P(action) and the state's value, under the policy that acted */
    double advantage, target;  /* PPO's own estimate, not the oracle's; and the value function's target */
};

/* Generalised advantage estimation (GAE). Sets the advantage and target of one environment's consecutive
 * transitions. `next_value` is the value of the state after the last transition. */
void ppo_estimate_advantages(const struct ppo_settings *s, struct transition *trajectory, long length,
                             double next_value);

/* Sums over transitions. `kl` estimates the KL divergence between the old and new policies, and `clipped`
 * counts the probability ratios outside the clipping range. */
struct ppo_terms {
    double loss, entropy, kl, clipped;
};

/* Computes one transition's loss, given the controller's current output for its state:
 *
 *   -min(r A, clamp(r, 1 - clip, 1 + clip) A) + value_weight * (value - target)^2 - entropy_weight * entropy
 *
 * A is the advantage, and r the ratio of the action's new probability to its old one. Adds to `sums`, and
 * returns the gradient of the loss with respect to `output`. */
struct controller_output ppo_loss(const struct ppo_settings *s, const struct transition *t,
                                  struct controller_output output, struct ppo_terms *sums);
