/* A linear layer with an optional LoRA branch: its forward pass and its backward pass.
 *
 *   low = scale * x A^T
 *   y   = addend + x W^T + low B^T
 *
 * N tokens, I inputs, O outputs, and R the sum of the ranks of the layer's adapted projections. W is (O,I), A
 * is (R,I) and B is (O,R). The two terms of y are summed inside one matrix product, so LoRA costs no second
 * sweep over the output. The caller owns every matrix, and nothing is allocated. */
#pragma once

#include "model/adapter.h"

struct lora_linear {
    struct backend *be;
    struct mat weight, dweight; /* (O,I); the gradient is absent if W is frozen */
    const struct lora *lora;    /* A, B and their gradients; NULL, or one with no parts, for a plain layer */
    float scale;
    struct mat low;  /* (at least N, R): written by the forward pass, and read by the backward pass */
    struct mat dlow; /* (at least N, at least R): the backward pass's scratch */
};

/* Overwrites y (N,O), given x (N,I). The addend may be absent, or y itself. */
void lora_linear_forward(const struct lora_linear *layer, struct mat y, struct mat addend, struct mat x);

/* Given dy (N,O) and the forward pass's x, adds to the gradients of whichever of W, A and B are trained:
 *
 *   dW += dy^T x     dlow = scale * dy B     dB += dy^T low     dA += dlow^T x
 *
 * Then it overwrites dx (N,I) with dy W + dlow A, unless dx is absent. dx may be x. */
void lora_linear_backward(const struct lora_linear *layer, struct mat dx, struct mat dy, struct mat x);
