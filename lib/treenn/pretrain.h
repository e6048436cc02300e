/* A run of tree-train, from its options to the best model. */
#pragma once

#include "train/loop.h"
#include "treenn/wdl_head.h"

struct pretrain_settings {
    struct treenn_config shape;
    bool whole_trees, unweighted;
    int targets;
    struct loop_settings loop;

    int device, precision;                /* -1 if not given, */
    long jobs, pass_states, memory_limit; /* and these 0 */
};

/* Reads the filter's input, writes the steps' records, and emits the manifest's facts. */
bool pretrain(const struct pretrain_settings *settings, struct filter *filter, struct error *err);
