/* The tree network's pretraining task. The network reads a prefix of a search, which is the tree at an
 * earlier step. For each move in the prefix, a small MLP predicts the move's win/draw/loss probabilities
 * (WDL) from the parent's final state and an embedding of the move's slot, which is its alphabetical rank
 * among its siblings. The loss is the weighted KL divergence between the target and the prediction. */
#pragma once

#include "treenn/network.h"

/* The target is the move's mean WDL, either in the final tree or after RECOMPUTING_DESCENTS new PUCT descents
 * within the prefix. */
#define WDL_TARGET_WORDS "final|recomputed"
enum wdl_target { WDL_TARGET_FINAL, WDL_TARGET_RECOMPUTED };
enum { RECOMPUTING_DESCENTS = 64 };

/* The caller sets the first three fields and zeroes the rest. */
struct wdl_head {
    struct treenn *net; /* borrowed; the head's layers are among its parameters */
    int targets;        /* an enum wdl_target */
    bool unweighted;    /* if false, a move's weight is the number of nodes in its subtree */

    /* The current pass. Its edges (moves) are ordered by parent, and then by slot. */
    int edges;
    struct int_list first_edge; /* for each parent */
    float *weighted_targets;    /* (edges,3): the weight times the target's win, draw and loss */
    double weight;              /* the sum of the edges' weights */

    /* Private. */
    size_t target_capacity;
    struct snapshot target_snapshot;
    struct int_list subtree_sizes;
    struct arena memory;
};

/* Starts an empty pass. */
void wdl_head_begin(struct wdl_head *head);
void wdl_head_free(struct wdl_head *head);

/* Adds every edge that the tree has at `step` to the pass. The tree is not read after the call. */
void wdl_head_add(struct wdl_head *head, const struct tree *tree, int step);

/* Runs the pass, and adds the weighted sum of its KL divergences to loss (1,1). With `backward`, it also adds
 * the gradient of that sum to the parameters' gradient. */
bool wdl_head_run(struct wdl_head *head, struct mat loss, bool backward, struct error *err);
