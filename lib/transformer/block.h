/* Private to the transformer: the forward and backward passes of its parts. */
#pragma once

#include "compute/multiply.h"
#include "transformer/transformer.h"

/* As far as the block's backward pass needs it, and then the rest. */
void block_begin(const struct transformer *t, int index);
void block_finish(const struct transformer *t, int index);
void block_backward(const struct transformer *t, int index);

void head_forward(const struct transformer *t);
void head_backward(const struct transformer *t);

/* The family's norm. Backward, it also writes dx's twin, act.dy. */
void normalise(const struct transformer *t, struct mat out, struct mat x, struct mat weight);
void normalise_backward(const struct transformer *t, struct mat dx, struct mat dweight, struct mat addend,
                        struct mat dout, struct mat x, struct mat weight);

/* Site 0 is the embedding, and each block has the next three. Only a pass that is learned from drops
 * anything. */
static inline struct dropout dropout_at(const struct transformer *t, int site)
{
    return (struct dropout){t->act.lists.seed, site,
                            t->mode.keep >= KEEP_INPUTS ? t->model->config.dropout : 0};
}
