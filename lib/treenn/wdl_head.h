/* The pretraining task: from a parent's final state and a move's slot, to forecast the move's chances. */
#pragma once

#include "treenn/network.h"

/* A move's chances in the final tree; or after fresh descents inside the prefix. */
#define WDL_TARGET_WORDS "final|recomputed"
enum wdl_target { WDL_TARGET_FINAL, WDL_TARGET_RECOMPUTED };
enum { RECOMPUTING_DESCENTS = 64 };

struct wdl_head { /* zeroed at first, but for these three */
    struct treenn *net;
    int targets;
    bool unweighted; /* else a move weighs as much as the nodes below it, its own included */

    /* Of the pass. Its edges come parent by parent, and then by slot. */
    int edges;
    struct int_list first; /* each parent's first edge */
    float *masses;         /* each edge's weight, times its chances of a win, a draw and a loss */
    double weight;         /* of them all */

    /* Private. */
    size_t mass_capacity;
    struct snapshot judge;
    struct int_list sizes;
    struct arena memory;
};

void wdl_head_begin(struct wdl_head *f); /* an empty pass */
void wdl_head_free(struct wdl_head *f);

/* Adds every edge of a tree at that step. The tree is not needed afterwards. */
void wdl_head_add(struct wdl_head *f, const struct tree *tree, int step);

/* Adds the pass's weighted sum of KL divergences to loss (1,1); and with `learn`, the gradient of that sum to
 * the parameters'. */
bool wdl_head_run(struct wdl_head *f, struct mat loss, bool learn, struct error *err);
