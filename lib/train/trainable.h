/* All that the training loop knows of a model: parameters, and a function from a batch to loss and gradients.
 */
#pragma once

#include <stdint.h>

#include "stream/record.h"
#include "tensor/parameters.h"

struct batch {
    enum split split;
    const int *examples; /* their indices in that split */
    int count;
    uint64_t seed; /* of whatever else is drawn for it */
};

struct batch_stats {
    double loss; /* the batch's mean */
    long tokens, supervised_tokens;
};

/* What a run chose, mostly to suit its machine. These change results, so a resumed run keeps them. */
struct train_plan {
    enum dtype precision;
    int micro_batch; /* examples a pass */
    bool recompute;
    bool one_order; /* every epoch has the first one's batches */
};

/* What a batch leaves on the device, in one list, so that a step waits for the device once. */
enum { TOTAL_LOSS, TOTAL_SQUARES, TOTALS };

/* Each kind of learner begins its own struct with this one. */
struct trainable {
    struct parameters *parameters;
    int examples[SPLIT_TEST]; /* for training and for validation */
    struct train_plan plan;
    const char *weights_file; /* in which `save` puts the parameters */

    struct mat totals; /* (TOTALS) F32 */

    /* Puts the loss in `totals`, not yet in the tally. With `learn`, adds its gradient to the parameters'. */
    bool (*run)(struct trainable *self, struct batch batch, bool learn, struct batch_stats *stats,
                struct error *err);
    bool (*save)(struct trainable *self, const char *folder, struct error *err);
    void (*label)(const struct trainable *self,
                  struct str *record); /* emits what names the run in each record */
};
