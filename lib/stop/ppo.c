#include "stop/ppo.h"

#include "base/memory.h"
#include "stop/stop_metrics.h"

void ppo_estimate_advantages(const struct ppo_settings *s, struct transition *trajectory, long length,
                             double next_value)
{
    double next_advantage = 0;
    for (long i = length - 1; i >= 0; i--) {
        struct transition *t = &trajectory[i];
        double discount = t->done ? 0 : s->gamma;
        next_advantage = t->advantage =
            t->reward + discount * next_value - t->value + discount * s->lambda * next_advantage;
        t->target = t->advantage + t->value;
        next_value = t->value;
    }
}

struct controller_output ppo_loss(const struct ppo_settings *s, const struct transition *t,
                                  struct controller_output output, struct ppo_terms *sums)
{
    double p = sigmoid(output.continue_score), entropy = p * neg_logprob(output.continue_score, true) +
                                                         (1 - p) * neg_logprob(output.continue_score, false);
    double log_ratio = t->neg_logprob - neg_logprob(output.continue_score, t->continues),
           ratio = exp(log_ratio);
    double surrogate = ratio * t->advantage,
           clipped_surrogate = fmax(1 - s->clip, fmin(ratio, 1 + s->clip)) * t->advantage;
    double error = output.value - t->target;
    sums->loss +=
        -fmin(surrogate, clipped_surrogate) + s->value_weight * error * error - s->entropy_weight * entropy;
    sums->entropy += entropy;
    sums->kl += ratio - 1 - log_ratio;
    sums->clipped += fabs(ratio - 1) > s->clip;
    return (struct controller_output){
        .continue_score = (float)((surrogate <= clipped_surrogate ? -surrogate * (t->continues - p) : 0) +
                                  s->entropy_weight * output.continue_score * p * (1 - p)),
        .value = (float)(2 * s->value_weight * error),
    };
}

struct rollout {
    struct transition *transitions; /* (environments, rollout_steps), until they are shuffled */
    long count;
    double rewards, episodes; /* the sum of the rewards, and the number of episodes that ended */
};

/* Returns the environment's state, first starting a random episode if none is running. With --bandit, an
 * episode is a single random step. */
static const struct search_state *current_state(struct stop_trainer *trainer, struct environment *env)
{
    if (!env->episode) {
        env->episode = &trainer->training->list[rng_below(&trainer->rng, trainer->training->count)];
        env->step = trainer->settings->ppo.bandit ? (int)rng_below(&trainer->rng, env->episode->length) : 0;
    }
    return &env->episode->states[env->step];
}

/* Samples an action from the policy, and steps the environment. Halting earns the halt reward, and continuing
 * pays the step's cost. Continuing from an episode's last step earns what the oracle assumes: the same halt
 * reward or a loss on time, less the cost.
 *
 * --relative subtracts the episode's last halt reward from the final reward. That leaves the best policy
 * unchanged, and saves the value function from having to predict who is winning. */
static struct transition sample_transition(struct stop_trainer *trainer, struct environment *env,
                                           struct controller_output output)
{
    const struct step_reward *current = &env->episode->step_rewards[env->step];
    struct transition t = {&env->episode->states[env->step],
                           rng_uniform(&trainer->rng) < sigmoid(output.continue_score), .done = true,
                           .reward = current->reward, .value = output.value};
    if (trainer->settings->ppo.relative)
        t.reward -= env->episode->step_rewards[env->episode->length - 1].reward;
    t.neg_logprob = neg_logprob(output.continue_score, t.continues);
    if (trainer->settings->ppo.bandit)
        t.reward = t.continues == t.state->oracle_halts ? -1 : 1;
    else if (t.continues && ++env->step < env->episode->length)
        t.done = false, t.reward = -current->cost;
    else if (t.continues)
        t.reward += current->advantage;
    if (t.done)
        env->episode = NULL;
    return t;
}

/* Runs every environment for rollout_steps steps. One extra forward pass gives the values from which the
 * advantage estimates are bootstrapped. */
static bool collect_rollout(struct stop_trainer *trainer, struct rollout *r, struct error *err)
{
    const struct ppo_settings *s = &trainer->settings->ppo;
    r->rewards = r->episodes = 0;
    for (long step = 0; step <= s->rollout_steps; step++) {
        const struct search_state *states[MLP_ROWS];
        struct controller_output outputs[MLP_ROWS];
        for (int i = 0; i < s->environments; i++)
            states[i] = current_state(trainer, &trainer->environments[i]);
        if (!controller_forward(trainer->controller, states, (int)s->environments, outputs, err))
            return false;
        for (int i = 0; i < s->environments; i++) {
            struct transition *trajectory = r->transitions + i * s->rollout_steps;
            if (step == s->rollout_steps) {
                ppo_estimate_advantages(s, trajectory, step, outputs[i].value);
                continue;
            }
            trajectory[step] = sample_transition(trainer, &trainer->environments[i], outputs[i]);
            r->rewards += trajectory[step].reward, r->episodes += trajectory[step].done;
        }
    }
    return true;
}

/* Gives the advantages a mean of 0 and a standard deviation of 1. Returns the explained variance: the
 * fraction of the targets' variance that the value function accounts for. */
static double normalise_advantages(struct rollout *r)
{
    double n = (double)r->count, mean = 0, mean_target = 0, variance = 0, target_variance = 0;
    for (struct transition *t = r->transitions; t < r->transitions + r->count; t++)
        mean += t->advantage / n, mean_target += t->target / n;
    for (struct transition *t = r->transitions; t < r->transitions + r->count; t++)
        variance += pow(t->advantage - mean, 2) / n, target_variance += pow(t->target - mean_target, 2) / n;
    for (struct transition *t = r->transitions; t < r->transitions + r->count; t++)
        t->advantage = (t->advantage - mean) / (sqrt(variance) + 1e-8);
    return 1 - variance / target_variance;
}

static bool train_minibatch(struct stop_trainer *trainer, const struct transition *batch, int count,
                            struct ppo_terms *sums, struct error *err)
{
    const struct search_state *states[MLP_ROWS] = {0};
    struct controller_output outputs[MLP_ROWS];
    for (int i = 0; i < count; i++)
        states[i] = batch[i].state;
    if (!controller_forward(trainer->controller, states, count, outputs, err))
        return false;
    for (int i = 0; i < count; i++) {
        struct controller_output gradient = ppo_loss(&trainer->settings->ppo, &batch[i], outputs[i], sums);
        outputs[i] =
            (struct controller_output){gradient.continue_score / (float)count, gradient.value / (float)count};
    }
    controller_backward(trainer->controller, outputs);
    stop_trainer_update(trainer);
    return true;
}

/* Makes several shuffled passes over the rollout, and adds the round's statistics to `fields`. */
static bool train_on_rollout(struct stop_trainer *trainer, struct rollout *r, struct str *fields,
                             struct error *err)
{
    long size = trainer->settings->batch_size, passes = trainer->settings->ppo.passes;
    double explained = normalise_advantages(r), terms = (double)(passes * r->count);
    struct ppo_terms sums = {0};
    for (long pass = 0; pass < passes; pass++) {
        rng_shuffle(&trainer->rng, r->transitions, r->count, sizeof *r->transitions);
        for (long first = 0; first < r->count; first += size)
            if (!train_minibatch(trainer, r->transitions + first, (int)MIN(size, r->count - first), &sums,
                                 err))
                return false;
    }
    emit_double(fields, "loss", sums.loss / terms);
    emit_long(fields, "transitions", r->count);
    emit_double(fields, "mean_return", r->rewards / r->episodes);
    emit_double(fields, "entropy", sums.entropy / terms);
    emit_double(fields, "approximate_kl", sums.kl / terms);
    emit_double(fields, "clipped_fraction", sums.clipped / terms);
    emit_double(fields, "explained_variance", explained);
    return true;
}

bool fit_by_ppo(struct stop_trainer *trainer, struct error *err)
{
    const struct ppo_settings *s = &trainer->settings->ppo;
    struct rollout r = {.count = s->environments * s->rollout_steps};
    r.transitions = xcalloc(r.count, sizeof *r.transitions);
    struct str fields = {0};
    bool ok = true;
    while (ok && trainer->rounds_done < s->rollouts)
        ok = collect_rollout(trainer, &r, err) && train_on_rollout(trainer, &r, &fields, err) &&
             stop_trainer_end_round(trainer, &fields, err);
    str_free(&fields);
    free(r.transitions);
    return ok;
}
