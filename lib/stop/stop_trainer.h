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
struct stop_trainer_settings {
    struct controller_config design;
    const char *out, *encoder;
    long epochs, batch_size, seed, jobs;
    double learning_rate, sign_weight;
    struct ppo_settings ppo;
};

static inline long rounds_of(const struct stop_trainer_settings *s)
{
    return s->design.method == STOP_PPO ? s->ppo.rollouts : s->epochs;
}

/* The generator that a run begins with. */
static inline struct rng first_rng(const struct stop_trainer_settings *s)
{
    return (struct rng){hash_string(s->seed, "coach")};
}

/* One of PPO's episodes under way. */
struct environment {
    const struct episode *episode;
    int step;
};

struct stop_trainer {
    const struct stop_trainer_settings *settings;
    struct filter *filter;
    struct controller *controller;
    const struct episodes *training, *validation;
    struct stop_checkpoint *checkpoint; /* NULL if there is no --out */

    /* What lasts from round to round. */
    struct rng rng;
    long rounds_done;
    struct environment environments[MLP_ROWS];
    bool diverged; /* a round left the controller's output not finite */

    /* Private, but for the checkpoint. */
    struct trained_network { /* the network, and its encoder if that learns too */
        struct optimizer optimizer;
        struct mat best; /* the weights after the best round */
    } networks[2];
    int network_count;
    struct arena memory;
    struct mat squares;
    long updates, best_round;
    double best_score, began;
};

static inline struct backend *stop_trainer_backend(const struct stop_trainer *trainer)
{
    return trainer->controller->mlp.parameters.be;
}

bool stop_trainer_open(struct stop_trainer *trainer,
                       struct error *err); /* given the first members, and zeros */
void stop_trainer_close(struct stop_trainer *trainer);

void stop_trainer_update(
    struct stop_trainer *trainer); /* one step of Adam, with the gradient that has gathered */

/* Validates, saves the checkpoint, and writes the round's record, of which `members` has some already; it
 * empties those. */
bool stop_trainer_end_round(struct stop_trainer *trainer, struct str *members, struct error *err);
void stop_trainer_show(struct stop_trainer *trainer, struct str *record); /* ends its line, and writes it */

void stop_trainer_restore_best(struct stop_trainer *trainer, struct str *facts);

bool fit_supervised(struct stop_trainer *trainer, struct error *err); /* supervised.c */
bool fit_by_ppo(struct stop_trainer *trainer, struct error *err);     /* ppo.c */
