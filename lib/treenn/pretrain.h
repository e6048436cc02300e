/* The body of tree-train: pretrains a tree network on the task of treenn/wdl_head.h, with the training loop
 * of train/loop.h. */
#pragma once

#include "train/loop.h"
#include "treenn/wdl_head.h"

struct pretrain_settings {
    struct treenn_config config;
    bool whole_trees; /* train on final trees and not prefixes; "search" features then contain the targets */
    bool unweighted;  /* as in struct wdl_head */
    int targets;      /* an enum wdl_target */
    struct loop_settings loop;

    int device, precision;                /* -1 if not given */
    long jobs, pass_states, memory_limit; /* 0 if not given */
};

/* Trains on the filter's input, writes a record for each step, and adds the run's facts to the manifest. The
 * model with the best validation loss is left in the folder `best` under loop.out. */
bool pretrain(const struct pretrain_settings *settings, struct filter *filter, struct error *err);
