/* A layer y = x W^T + b among a set of parameters, in FP32, as PyTorch's Linear. */
#pragma once

#include "base/hash.h"
#include "tensor/parameters.h"

struct dense {
    const struct parameters *set;
    int weight, bias; /* their indices in the set; the bias may be -1 */
};

/* Adds NAME.weight (outputs, inputs), and perhaps NAME.bias. */
struct dense dense_add(struct parameters *set, const char *name, int inputs, int outputs, bool biased);

/* Once the set has its memory: uniform within 1 / sqrt(inputs). */
void dense_initialise(struct dense layer, struct rng *rng);

/* Going backward, the layer's gradients are added to, and dx = addend + dy W, where dx and the addend may be
 * absent, or the same. `ones` is a column of at least as many ones as y has rows. For a
 * layer with a bias, an absent x stands for zeros. */
void dense_forward(struct dense layer, struct mat y, struct mat x);
void dense_backward(struct dense layer, struct mat dx, struct mat addend, struct mat dy, struct mat x,
                    struct mat ones);

void dense_pass_back(struct dense layer, struct mat dx, struct mat addend, struct mat dy); /* dx alone */
void dense_fill_ones(struct backend *be, struct mat ones);
