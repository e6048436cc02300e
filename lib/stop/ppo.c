#include "stop/ppo.h"

#include "base/memory.h"
#include "stop/stop_metrics.h"

void ppo_estimate(const struct ppo_settings *s, struct transition *run, long length, double next_value)
{
    double later = 0;
    for (long i = length - 1; i >= 0; i--) {
        struct transition *t = &run[i];
        double discount = t->last ? 0 : s->gamma;
        later = t->advantage = t->reward + discount * next_value - t->value + discount * s->lambda * later;
        t->target = t->advantage + t->value;
        next_value = t->value;
    }
}

struct controller_output ppo_loss(const struct ppo_settings *s, const struct transition *t,
                                  struct controller_output now, struct ppo_terms *sums)
{
    double p = sigmoid(now.continue_score), entropy = p * neg_logprob(now.continue_score, true) +
                                                      (1 - p) * neg_logprob(now.continue_score, false);
    double log_ratio = t->neg_logprob - neg_logprob(now.continue_score, t->goes_on), ratio = exp(log_ratio);
    double gain = ratio * t->advantage, held = fmax(1 - s->clip, fmin(ratio, 1 + s->clip)) * t->advantage;
    double error = now.value - t->target;
    sums->loss += -fmin(gain, held) + s->value_weight * error * error - s->entropy_weight * entropy;
    sums->entropy += entropy;
    sums->kl += ratio - 1 - log_ratio;
    sums->clipped += fabs(ratio - 1) > s->clip;
    return (struct controller_output){
        .continue_score = (float)((gain <= held ? -gain * (t->goes_on - p) : 0) +
                                  s->entropy_weight * now.continue_score * p * (1 - p)),
        .value = (float)(2 * s->value_weight * error),
    };
}

struct rollout {
    struct transition *transitions; /* an environment's lie together, until they are shuffled */
    long count;
    double rewards, episodes;
};

/* Begins an episode if there is none. The bandit is one step of an episode, any step. */
static const struct search_state *state_in(struct stop_trainer *trainer, struct environment *env)
{
    if (!env->episode) {
        env->episode = &trainer->training->list[rng_below(&trainer->rng, trainer->training->count)];
        env->step = trainer->settings->ppo.bandit ? (int)rng_below(&trainer->rng, env->episode->length) : 0;
    }
    return &env->episode->states[env->step];
}

/* At an episode's last step, going on leads to the same reward or to a loss on time, as the oracle has it. */
static struct transition act(struct stop_trainer *trainer, struct environment *env,
                             struct controller_output output)
{
    const struct step_reward *stake = &env->episode->step_rewards[env->step];
    struct transition t = {&env->episode->states[env->step],
                           rng_uniform(&trainer->rng) < sigmoid(output.continue_score), .last = true,
                           .reward = stake->reward, .value = output.value};
    if (trainer->settings->ppo.relative)
        t.reward -= env->episode->step_rewards[env->episode->length - 1].reward;
    t.neg_logprob = neg_logprob(output.continue_score, t.goes_on);
    if (trainer->settings->ppo.bandit)
        t.reward = t.goes_on == t.state->oracle_halts ? -1 : 1;
    else if (t.goes_on && ++env->step < env->episode->length)
        t.last = false, t.reward = -stake->cost;
    else if (t.goes_on)
        t.reward += stake->advantage;
    if (t.last)
        env->episode = NULL;
    return t;
}

static bool roll_out(struct stop_trainer *trainer, struct rollout *r, struct error *err)
{
    const struct ppo_settings *s = &trainer->settings->ppo;
    r->rewards = r->episodes = 0;
    for (long step = 0; step <= s->rollout_steps; step++) {
        const struct search_state *states[MLP_ROWS];
        struct controller_output outputs[MLP_ROWS];
        for (int i = 0; i < s->environments; i++)
            states[i] = state_in(trainer, &trainer->environments[i]);
        if (!controller_forward(trainer->controller, states, (int)s->environments, outputs, err))
            return false;
        for (int i = 0; i < s->environments; i++) {
            struct transition *run = r->transitions + i * s->rollout_steps;
            if (step == s->rollout_steps) {
                ppo_estimate(s, run, step, outputs[i].value);
                continue;
            }
            run[step] = act(trainer, &trainer->environments[i], outputs[i]);
            r->rewards += run[step].reward, r->episodes += run[step].last;
        }
    }
    return true;
}

/* Gives the advantages a mean of 0 and a deviation of 1. Returns the share of the targets' variance that the
 * values explain. */
static double normalise(struct rollout *r)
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

static bool learn_batch(struct stop_trainer *trainer, const struct transition *batch, int count,
                        struct ppo_terms *sums, struct error *err)
{
    const struct search_state *states[MLP_ROWS] = {0};
    struct controller_output outputs[MLP_ROWS];
    for (int i = 0; i < count; i++)
        states[i] = batch[i].state;
    if (!controller_forward(trainer->controller, states, count, outputs, err))
        return false;
    for (int i = 0; i < count; i++) {
        struct controller_output slope = ppo_loss(&trainer->settings->ppo, &batch[i], outputs[i], sums);
        outputs[i] =
            (struct controller_output){slope.continue_score / (float)count, slope.value / (float)count};
    }
    controller_backward(trainer->controller, outputs);
    stop_trainer_update(trainer);
    return true;
}

static bool improve(struct stop_trainer *trainer, struct rollout *r, struct str *members, struct error *err)
{
    long size = trainer->settings->batch_size, passes = trainer->settings->ppo.passes;
    double explained = normalise(r), terms = (double)(passes * r->count);
    struct ppo_terms sums = {0};
    for (long pass = 0; pass < passes; pass++) {
        rng_shuffle(&trainer->rng, r->transitions, r->count, sizeof *r->transitions);
        for (long first = 0; first < r->count; first += size)
            if (!learn_batch(trainer, r->transitions + first, (int)MIN(size, r->count - first), &sums, err))
                return false;
    }
    emit_double(members, "loss", sums.loss / terms);
    emit_long(members, "transitions", r->count);
    emit_double(members, "mean_return", r->rewards / r->episodes);
    emit_double(members, "entropy", sums.entropy / terms);
    emit_double(members, "approximate_kl", sums.kl / terms);
    emit_double(members, "clipped_fraction", sums.clipped / terms);
    emit_double(members, "explained_variance", explained);
    return true;
}

bool fit_by_ppo(struct stop_trainer *trainer, struct error *err)
{
    const struct ppo_settings *s = &trainer->settings->ppo;
    struct rollout r = {.count = s->environments * s->rollout_steps};
    r.transitions = xcalloc(r.count, sizeof *r.transitions);
    struct str members = {0};
    bool ok = true;
    while (ok && trainer->rounds_done < s->rollouts)
        ok = roll_out(trainer, &r, err) && improve(trainer, &r, &members, err) &&
             stop_trainer_end_round(trainer, &members, err);
    str_free(&members);
    free(r.transitions);
    return ok;
}
