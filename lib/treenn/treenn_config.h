/* What kind of TreeNN a network is, and the config.json that says so. */
#pragma once

#include "base/emit.h"

enum { TREENN_VERSION = 1, MAX_ROUNDS = 8, MAX_TREENN_WIDTH = 4096 };

#define SWEEP_WORDS "sequential|synchronous"
enum sweep { SWEEP_SEQUENTIAL, SWEEP_SYNCHRONOUS };

/* A node's own evaluation, with or without what the search has backed up through it. */
#define FEATURE_WORDS "search|static"
enum node_features { NODE_SEARCHED, NODE_STATIC };
enum { STATIC_FEATURES = 5, SEARCH_FEATURES = 7 };

struct treenn_config {
    long width, message_width, heads;
    long hidden_width; /* of the perceptrons at either end */
    long rounds;
    int sweep, features;
};

static inline int treenn_config_features(const struct treenn_config *shape)
{
    return shape->features == NODE_STATIC ? STATIC_FEATURES : SEARCH_FEATURES;
}

bool treenn_config_check(const struct treenn_config *shape,
                         struct error *err); /* do the sizes suit each other? */
void treenn_config_emit(const struct treenn_config *shape, struct str *out); /* into an open object */

bool treenn_config_save(const struct treenn_config *shape, const char *folder, struct error *err);
bool treenn_config_load(struct treenn_config *shape, const char *folder, struct error *err);
