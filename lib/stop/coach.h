/* What the ways of training a controller share: the update, validation, and keeping the best round. */
#pragma once

#include "stop/controller.h"
#include "train/optimizer.h"

struct ppo_settings {
    long rollouts, environments, rollout_steps, passes;
    double gamma, lambda, clip, entropy_weight, value_weight;
    bool relative, bandit;
};

/* What was not given is -1. */
struct coach_settings {
    struct controller_design design;
    const char *out, *encoder;
    long epochs, batch_size, seed, jobs;
    double learning_rate, sign_weight;
    struct ppo_settings ppo;
};

static inline long rounds_of(const struct coach_settings *s)
{
    return s->design.method == STOP_PPO ? s->ppo.rollouts : s->epochs;
}

struct coach {
    const struct coach_settings *settings;
    struct filter *filter;
    struct controller *controller;
    const struct episodes *training, *validation;
    struct rng rng;

    /* Private. */
    struct pupil { /* the network, and its encoder if that learns too */
        struct optimizer optimizer;
        float *best;
    } pupils[2];
    int pupil_count;
    struct arena memory;
    struct mat squares;
    long updates, best_round;
    double best_score, began;
};

bool coach_open(struct coach *coach, struct error *err); /* given the public members, and zeros */
void coach_close(struct coach *coach);

void coach_update(struct coach *coach); /* one step of Adam, with the gradient that has gathered */

/* Validates, and writes the round's record, of which `members` has some already; it empties those. */
bool coach_end_round(struct coach *coach, long round, struct str *members, struct error *err);

void coach_restore_best(struct coach *coach, struct str *facts);

bool fit_supervised(struct coach *coach, struct error *err); /* supervised.c */
bool fit_by_ppo(struct coach *coach, struct error *err);     /* ppo.c */
