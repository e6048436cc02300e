/* The transformer's forward and backward passes over a forest, on any back end. */
#pragma once

#include "transformer/activations.h"

struct transformer {
    const struct model *model;
    const struct adapter *adapter; /* or NULL */
    struct pass_mode mode;         /* may change between forests */
    uint32_t seed;                 /* of the next pass's dropout */

    /* Of the last pass. act.softmax has its results, on the device. */
    struct pass pass;
    struct activations act;

    struct arena memory;
};

/* The model, which must be loaded, and the adapter are borrowed. */
struct transformer *transformer_create(const struct model *model, const struct adapter *adapter,
                                       struct pass_mode mode);
void transformer_free(struct transformer *t);

/* Reserves the memory for passes up to that size. It fails if the back end would then hold more than `limit`,
 * or cannot have so much. Reserving more than there was drops any kept keys. */
bool transformer_reserve(struct transformer *t, struct pass_size size, size_t limit, struct error *err);

/* Computes the due nodes of a laid-out forest, and the log-probability of each target. It allocates nothing
 * on the device. Unless keys are kept, every node must be due. */
void transformer_forward(struct transformer *t, struct forest *forest);

/* Each target's log-probability, or the likeliest token in its place, into an array of the caller's. */
bool transformer_logprobs(const struct transformer *t, float *logprobs, struct error *err);
bool transformer_best_tokens(const struct transformer *t, int *tokens, struct error *err);

/* Given act.softmax.weight, adds the last pass's gradient to the adapter's, or to the model's own. */
void transformer_backward(struct transformer *t);

/* The most that logits took, and would have taken on each path; for the manifest. */
void emit_logit_bytes(const struct model *model, long head_rows, struct str *facts);
