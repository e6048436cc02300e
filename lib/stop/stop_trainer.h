/* What the ways of training a controller share: the update, validation, and keeping the best round. */
#pragma once

#include "base/hash.h"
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

/* The generator that a run begins with. */
static inline struct rng first_rng(const struct coach_settings *s)
{
    return (struct rng){hash_string(s->seed, "coach")};
}

/* One of PPO's episodes under way. */
struct environment {
    const struct episode *episode;
    int step;
};

struct coach {
    const struct coach_settings *settings;
    struct filter *filter;
    struct controller *controller;
    const struct episodes *training, *validation;
    struct coach_checkpoint *checkpoint; /* NULL if there is no --out */

    /* What lasts from round to round. */
    struct rng rng;
    long rounds_done;
    struct environment environments[MLP_ROWS];
    bool diverged; /* a round left the controller's output not finite */

    /* Private, but for the checkpoint. */
    struct pupil { /* the network, and its encoder if that learns too */
        struct optimizer optimizer;
        struct mat best; /* the weights after the best round */
    } pupils[2];
    int pupil_count;
    struct arena memory;
    struct mat squares;
    long updates, best_round;
    double best_score, began;
};

static inline struct backend *coach_backend(const struct coach *coach)
{
    return coach->controller->mlp.parameters.be;
}

bool coach_open(struct coach *coach, struct error *err); /* given the first members, and zeros */
void coach_close(struct coach *coach);

void coach_update(struct coach *coach); /* one step of Adam, with the gradient that has gathered */

/* Validates, saves the checkpoint, and writes the round's record, of which `members` has some already; it
 * empties those. */
bool coach_end_round(struct coach *coach, struct str *members, struct error *err);
void coach_show(struct coach *coach, struct str *record); /* ends its line, and writes it */

void coach_restore_best(struct coach *coach, struct str *facts);

bool fit_supervised(struct coach *coach, struct error *err); /* supervised.c */
bool fit_by_ppo(struct coach *coach, struct error *err);     /* ppo.c */
