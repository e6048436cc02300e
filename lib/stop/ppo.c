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

struct output ppo_loss(const struct ppo_settings *s, const struct transition *t, struct output now,
                       struct ppo_terms *sums)
{
    double p = sigmoid(now.urge),
           entropy = p * surprise(now.urge, true) + (1 - p) * surprise(now.urge, false);
    double log_ratio = t->surprise - surprise(now.urge, t->goes_on), ratio = exp(log_ratio);
    double gain = ratio * t->advantage, held = fmax(1 - s->clip, fmin(ratio, 1 + s->clip)) * t->advantage;
    double error = now.value - t->target;
    sums->loss += -fmin(gain, held) + s->value_weight * error * error - s->entropy_weight * entropy;
    sums->entropy += entropy;
    sums->kl += ratio - 1 - log_ratio;
    sums->clipped += fabs(ratio - 1) > s->clip;
    return (struct output){
        .urge = (float)((gain <= held ? -gain * (t->goes_on - p) : 0) +
                        s->entropy_weight * now.urge * p * (1 - p)),
        .value = (float)(2 * s->value_weight * error),
    };
}

struct rollout {
    struct transition *transitions; /* an environment's lie together, until they are shuffled */
    long count;
    double rewards, episodes;
};

/* Begins an episode if there is none. The bandit is one step of an episode, any step. */
static const struct moment *moment_in(struct coach *coach, struct environment *env)
{
    if (!env->episode) {
        env->episode = &coach->training->list[rng_below(&coach->rng, coach->training->count)];
        env->step = coach->settings->ppo.bandit ? (int)rng_below(&coach->rng, env->episode->length) : 0;
    }
    return &env->episode->moments[env->step];
}

/* At an episode's last step, going on leads to the same reward or to a loss on time, as the oracle has it. */
static struct transition act(struct coach *coach, struct environment *env, struct output output)
{
    const struct stake *stake = &env->episode->stakes[env->step];
    struct transition t = {&env->episode->moments[env->step], rng_uniform(&coach->rng) < sigmoid(output.urge),
                           .last = true, .reward = stake->reward, .value = output.value};
    if (coach->settings->ppo.relative)
        t.reward -= env->episode->stakes[env->episode->length - 1].reward;
    t.surprise = surprise(output.urge, t.goes_on);
    if (coach->settings->ppo.bandit)
        t.reward = t.goes_on == t.moment->oracle_halts ? -1 : 1;
    else if (t.goes_on && ++env->step < env->episode->length)
        t.last = false, t.reward = -stake->cost;
    else if (t.goes_on)
        t.reward += stake->advantage;
    if (t.last)
        env->episode = NULL;
    return t;
}

static bool roll_out(struct coach *coach, struct rollout *r, struct error *err)
{
    const struct ppo_settings *s = &coach->settings->ppo;
    r->rewards = r->episodes = 0;
    for (long step = 0; step <= s->rollout_steps; step++) {
        const struct moment *moments[MLP_ROWS];
        struct output outputs[MLP_ROWS];
        for (int i = 0; i < s->environments; i++)
            moments[i] = moment_in(coach, &coach->environments[i]);
        if (!controller_forward(coach->controller, moments, (int)s->environments, outputs, err))
            return false;
        for (int i = 0; i < s->environments; i++) {
            struct transition *run = r->transitions + i * s->rollout_steps;
            if (step == s->rollout_steps) {
                ppo_estimate(s, run, step, outputs[i].value);
                continue;
            }
            run[step] = act(coach, &coach->environments[i], outputs[i]);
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

static bool learn_batch(struct coach *coach, const struct transition *batch, int count,
                        struct ppo_terms *sums, struct error *err)
{
    const struct moment *moments[MLP_ROWS] = {0};
    struct output outputs[MLP_ROWS];
    for (int i = 0; i < count; i++)
        moments[i] = batch[i].moment;
    if (!controller_forward(coach->controller, moments, count, outputs, err))
        return false;
    for (int i = 0; i < count; i++) {
        struct output slope = ppo_loss(&coach->settings->ppo, &batch[i], outputs[i], sums);
        outputs[i] = (struct output){slope.urge / (float)count, slope.value / (float)count};
    }
    controller_backward(coach->controller, outputs);
    coach_update(coach);
    return true;
}

static bool improve(struct coach *coach, struct rollout *r, struct str *members, struct error *err)
{
    long size = coach->settings->batch_size, passes = coach->settings->ppo.passes;
    double explained = normalise(r), terms = (double)(passes * r->count);
    struct ppo_terms sums = {0};
    for (long pass = 0; pass < passes; pass++) {
        rng_shuffle(&coach->rng, r->transitions, r->count, sizeof *r->transitions);
        for (long first = 0; first < r->count; first += size)
            if (!learn_batch(coach, r->transitions + first, (int)MIN(size, r->count - first), &sums, err))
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

bool fit_by_ppo(struct coach *coach, struct error *err)
{
    const struct ppo_settings *s = &coach->settings->ppo;
    struct rollout r = {.count = s->environments * s->rollout_steps};
    r.transitions = xcalloc(r.count, sizeof *r.transitions);
    struct str members = {0};
    bool ok = true;
    while (ok && coach->rounds_done < s->rollouts)
        ok = roll_out(coach, &r, err) && improve(coach, &r, &members, err) &&
             coach_end_round(coach, &members, err);
    str_free(&members);
    free(r.transitions);
    return ok;
}
