/* A fully connected layer, y = x W^T + b, like PyTorch's Linear. Its FP32 weight and bias live in a shared
 * `struct parameters`. N is the number of rows, I of inputs and O of outputs. An "absent" matrix is
 * NO_MAT. */
#pragma once

#include "base/hash.h"
#include "tensor/parameters.h"

struct dense {
    const struct parameters *set; /* borrowed */
    int weight, bias;             /* indices in the set; bias is -1 if the layer has none */
};

/* Adds NAME.weight (O,I) to the set, and NAME.bias (O) if `biased`. */
struct dense dense_add(struct parameters *set, const char *name, int inputs, int outputs, bool biased);

/* Fills the weight and bias uniformly within +-1/sqrt(I), as PyTorch does. The set must have its memory. */
void dense_initialise(struct dense layer, struct rng *rng);

/* Overwrites y (N,O), given x (N,I). If the layer has a bias, an absent x stands for zeros and costs no
 * matrix product. */
void dense_forward(struct dense layer, struct mat y, struct mat x);

/* The backward pass. It adds to the gradients of the weight and bias.
 *   dx (N,I)      overwritten with addend + dy W; absent to skip
 *   addend (N,I)  may be absent, or dx itself
 *   dy (N,O)      read only
 *   x (N,I)       the forward pass's input; absent for zeros
 *   ones          a column of at least N ones, for summing dy into the bias's gradient */
void dense_backward(struct dense layer, struct mat dx, struct mat addend, struct mat dy, struct mat x,
                    struct mat ones);

/* Computes only dx = addend + dy W, and leaves the layer's gradients alone. */
void dense_backward_input(struct dense layer, struct mat dx, struct mat addend, struct mat dy);

/* Fills an F32 column with ones, for dense_backward. */
void dense_fill_ones(struct backend *be, struct mat ones);
