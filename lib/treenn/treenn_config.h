/* A tree network's architecture, and the config.json that stores it. treenn/treenn.h describes the model. */
#pragma once

#include "base/emit.h"

enum { TREENN_VERSION = 1, MAX_ROUNDS = 8, MAX_TREENN_WIDTH = 4096 };

/* A sequential sweep updates the tree level by level, so information crosses the whole tree. A synchronous
 * sweep updates all nodes at once from their neighbours' previous states, so information moves one ply. */
#define SWEEP_WORDS "sequential|synchronous"
enum sweep { SWEEP_SEQUENTIAL, SWEEP_SYNCHRONOUS };

/* A node's input features, all for the side to move there. The five static ones are Chess Meta-control's: the
 * evaluator's value, its win, draw and loss probabilities, and the variance of the result. "search" adds the
 * mean value backpropagated through the node, and log(1 + visits). */
#define FEATURE_WORDS "search|static"
enum node_features { NODE_SEARCHED, NODE_STATIC };
enum { STATIC_FEATURES = 5, SEARCH_FEATURES = 7 };

/* With static features and tree-train's default sizes, the encoder has 214,784 parameters, as in Chess
 * Meta-control. That count leaves out the pretraining head. */
struct treenn_config {
    long width, message_width; /* the lengths of a node's state and of a message */
    long heads;                /* attention heads, which split a message between them */
    long hidden_width;         /* the hidden layers of the embedding MLP and of the WDL head */
    long rounds;               /* each is an upward and a downward sweep */
    int sweep, features;       /* an enum sweep and an enum node_features */
};

static inline int treenn_feature_count(const struct treenn_config *config)
{
    return config->features == NODE_STATIC ? STATIC_FEATURES : SEARCH_FEATURES;
}

/* Checks that the width is even, and that the number of heads divides the message width. */
bool treenn_config_check(const struct treenn_config *config, struct error *err);

/* Adds the config's fields to an open JSON object. */
void treenn_config_emit(const struct treenn_config *config, struct str *out);

/* These write and read FOLDER/config.json. */
bool treenn_config_save(const struct treenn_config *config, const char *folder, struct error *err);
bool treenn_config_load(struct treenn_config *config, const char *folder, struct error *err);
