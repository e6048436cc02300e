/* The training and validation trees of an input, kept on disk and read back by number. */
#pragma once

#include "stream/filter.h"
#include "stream/spool.h"
#include "tree/tree.h"

struct tree_spool {         /* zeroed at first */
    int count[SPLIT_COUNT]; /* test records are counted, and never read */
    struct sha256 sha256;   /* of the input */

    /* Private. */
    struct spool *file;
    long *offsets[SPLIT_TEST];
    size_t capacity[SPLIT_TEST];
    struct tree tree;
};

/* Reads all the filter's input, into a nameless file in `folder`. */
bool tree_spool_fill(struct tree_spool *spool, struct filter *filter, const char *folder, struct error *err);
void tree_spool_free(struct tree_spool *spool);

/* Borrowed until the next call; NULL on a failure. */
const struct tree *tree_spool_get(struct tree_spool *spool, enum split split, int index, struct error *err);
