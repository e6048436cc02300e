/* A controller is a learned stopping rule. An MLP scores each search state, and the search continues while
 * the score is positive. Depending on how the controller was trained, the score is the predicted advantage of
 * continuing (stop/oracle.h) or the logit of continuing. Only one thread may use a controller at a time. */
#pragma once

#include "stop/episodes.h"
#include "stop/mlp.h"

/* How the controller is trained: by regression on the oracle's advantage, by reinforcement learning, or as a
 * probe, which only measures what its features reveal about the oracle's action or advantage. */
#define STOP_METHOD_WORDS "advantage|ppo|probe"
enum stop_method { STOP_ADVANTAGE, STOP_PPO, STOP_PROBE };

/* The MLP's input. All but "oracle" also get the number of steps left, unless hide_steps_left is set.
 *   encoding    the tree network's encoding of the tree (treenn/treenn.h)
 *   gap         the step, and the best move's lead in Q
 *   statistics  the step, and the tree's height, width and node count
 *   oracle      only the oracle's action; a control experiment, which cannot be loaded as a rule */
#define STOP_FEATURE_WORDS "encoding|gap|statistics|oracle"
enum features { FEATURES_ENCODING, FEATURES_GAP, FEATURES_STATISTICS, FEATURES_ORACLE };

#define PROBE_TARGET_WORDS "action|advantage"
enum probe_target { PROBE_ACTION, PROBE_ADVANTAGE };

struct controller_config {
    int method, features, probe_target; /* values of the three enums above */
    bool with_nodes;                    /* add the tree's node count to the input */
    bool hide_steps_left;               /* leave the number of steps left out of the input */
    bool unfrozen;                      /* the encoder is trained together with the MLP */
    long layers, width;                 /* the MLP's hidden layers */
};

/* Zero-initialise a controller, and do not move or copy it once it is open. */
struct controller {
    struct controller_config config;
    struct episode_source source; /* the settings of the training episodes */
    struct treenn *encoder;       /* owned; NULL unless the features are FEATURES_ENCODING */
    struct mlp mlp;
    int inputs;          /* the number of features */
    float *mean, *scale; /* (inputs): the MLP's input is (feature - mean) * scale */

    /* Private scratch space on the host, with MLP_ROWS rows. */
    float *x, *encodings;
};

/* One row of the MLP's output, or of the output's gradient. */
struct controller_output {
    float continue_score;
    float value; /* the state's expected return; only PPO trains this */
};

/* Allocates the MLP, with random weights. Set `config` and `encoder` first. Call controller_close even if
 * this fails. */
bool controller_open(struct controller *c, struct backend *be, uint64_t seed, struct error *err);
void controller_close(struct controller *c);

/* Sets `mean` and `scale` so that each feature has mean 0 and standard deviation 1 over the training steps.
 * If the controller has an encoder, the states' encodings must be precomputed. */
void controller_standardise(struct controller *c, const struct episodes *training);

/* Scores at most MLP_ROWS states, overwriting outputs (count). The encoder runs on the states' trees if it is
 * unfrozen, or if the states have no precomputed encodings. */
bool controller_forward(struct controller *c, const struct search_state *const *states, int count,
                        struct controller_output *outputs, struct error *err);

/* The backward pass of the last controller_forward, given the gradient of each output. Adds to the gradients
 * of the MLP and of an unfrozen encoder. */
void controller_backward(struct controller *c, const struct controller_output *gradients);

/* Scores every step of an episode, overwriting continue_scores (length). Fails if a score is not finite. */
bool controller_score_episode(struct controller *c, const struct episode *episode, float *continue_scores,
                              struct error *err);

/* Returns the first step whose score is not positive, or the last step if there is none. */
static inline int first_halt(const float *continue_scores, int length)
{
    int t = 0;
    while (t < length - 1 && continue_scores[t] > 0)
        t++;
    return t;
}

static inline bool predicts_advantage(const struct controller_config *config)
{
    return config->method == STOP_ADVANTAGE ||
           (config->method == STOP_PROBE && config->probe_target == PROBE_ADVANTAGE);
}

/* Returns the controller's name in records, such as "ppo on gap". The caller frees the string. */
char *controller_title(const struct controller_config *config);
