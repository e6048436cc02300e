/* Keeps the training and validation trees in a temporary file, so that a data set need not fit in memory, and
 * reads them back by index. */
#pragma once

#include "stream/filter.h"
#include "stream/spool.h"
#include "tree/tree.h"

/* Zero-initialise this before tree_spool_fill. */
struct tree_spool {
    int count[SPLIT_COUNT]; /* records in each split; test records are counted, but not stored */
    struct sha256 sha256;   /* the hash of the whole input */

    /* Private. */
    struct spool *file;
    long *offsets[SPLIT_TEST];
    size_t capacity[SPLIT_TEST];
    struct tree tree;
};

/* Reads the filter's whole input into an unnamed file in `folder`. Fails if there is no training tree. */
bool tree_spool_fill(struct tree_spool *spool, struct filter *filter, const char *folder, struct error *err);
void tree_spool_free(struct tree_spool *spool);

/* Returns a tree that the spool owns and the next call overwrites, or NULL after setting err. */
const struct tree *tree_spool_get(struct tree_spool *spool, enum split split, int index, struct error *err);
