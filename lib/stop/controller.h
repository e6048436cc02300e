/* A learned rule: a small network from a moment's features to an urge. It goes on while that is above 0.
 * The urge is a predicted advantage, or the logit of going on. One thread uses a controller at a time. */
#pragma once

#include "stop/episodes.h"
#include "stop/mlp.h"

#define STOP_METHOD_WORDS "advantage|ppo|probe"
enum stop_method { STOP_ADVANTAGE, STOP_PPO, STOP_PROBE };

#define STOP_FEATURE_WORDS "encoding|gap|statistics|oracle"
enum features { FEATURES_ENCODING, FEATURES_GAP, FEATURES_STATISTICS, FEATURES_ORACLE };

#define PROBE_TARGET_WORDS "action|advantage"
enum probe_target { PROBE_ACTION, PROBE_ADVANTAGE };

struct controller_config {
    int method, features, probe_target;
    bool with_nodes, hide_steps_left; /* is given the node count; is not given the steps left */
    bool unfrozen;                    /* its encoder learns, or has learned, with it */
    long layers, width;
};

struct controller { /* zeroed at first; it must not move */
    struct controller_config design;
    struct episode_source source; /* that it learned from */
    struct treenn *encoder;       /* for FEATURES_ENCODING; owned */
    struct mlp mlp;
    int inputs;
    float *mean, *scale; /* the network gets (feature - mean) * scale */

    /* Private. */
    float *x, *encodings;
};

struct controller_output {
    float continue_score, value; /* only PPO learns a value */
};

/* Given the design and the encoder. Close it whether or not this succeeds. */
bool controller_open(struct controller *c, struct backend *be, uint64_t seed, struct error *err);
void controller_close(struct controller *c);

/* Sets mean and scale. The moments must have their encodings, if it reads those. */
void controller_standardise(struct controller *c, const struct episodes *training);

/* At most MLP_ROWS moments. An unfrozen encoder reads their trees, as any does if they have no encodings. */
bool controller_forward(struct controller *c, const struct search_state *const *states, int count,
                        struct controller_output *outputs, struct error *err);
void controller_backward(struct controller *c, const struct controller_output *gradients); /* of that pass */

/* The urge at every step. */
bool controller_follow(struct controller *c, const struct episode *episode, float *continue_scores,
                       struct error *err);

static inline int first_halt(const float *continue_scores, int length)
{
    int t = 0;
    while (t < length - 1 && continue_scores[t] > 0)
        t++;
    return t;
}

static inline bool predicts_advantage(const struct controller_config *d)
{
    return d->method == STOP_ADVANTAGE || (d->method == STOP_PROBE && d->probe_target == PROBE_ADVANTAGE);
}

char *controller_title(const struct controller_config *design); /* "ppo on gap"; the caller frees it */
