/* The interface between the training loop and whatever it trains: a list of parameters, and a function from a
 * batch to a loss and its gradient. LoRA adapters, whole transformers and the tree network all implement it.
 */
#pragma once

#include <stdint.h>

#include "stream/record.h"
#include "tensor/parameters.h"

struct batch {
    enum split split;
    const int *examples; /* indices into that split */
    int count;
    uint64_t seed; /* of the batch's other random choices, such as dropout */
};

struct batch_stats {
    double loss; /* the batch's mean */
    long tokens, supervised_tokens;
};

/* What a run chose, mostly to suit its hardware. These choices affect the results, so a resumed run keeps
 * them. */
struct train_plan {
    enum dtype precision;
    int micro_batch; /* examples in each pass; a step accumulates the gradients of its passes */
    bool recompute;  /* gradient checkpointing */
    bool one_order;  /* every epoch repeats the first epoch's batches */
};

/* A step's loss and its gradient's sum of squares lie in one list, so that the step waits for the device
 * once. */
enum { TOTAL_LOSS, TOTAL_SQUARES, TOTALS };

/* Each implementation has this struct as its first member. */
struct trainable {
    struct parameters *parameters;
    int examples[SPLIT_TEST]; /* the numbers of training and validation examples */
    struct train_plan plan;
    const char *weights_files[2]; /* in which `save` puts the parameters; the second may be NULL */

    struct mat totals; /* (TOTALS) F32 */

    /* Computes the batch's loss into `totals`, and its token counts into `stats`. With `learn`, it also adds
     * the gradient to the parameters' gradient. */
    bool (*run)(struct trainable *self, struct batch batch, bool learn, struct batch_stats *stats,
                struct error *err);
    bool (*save)(struct trainable *self, const char *folder, struct error *err);
    /* Emits the fields that describe the run in each step record. */
    void (*label)(const struct trainable *self, struct str *record);
};
