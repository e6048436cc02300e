/* The Muon optimizer (Keller Jordan and others, 2024). It moves each matrix along its momentum, after making
 * all the momentum's singular values about equal, so that rare directions are learned as fast as common ones.
 *
 * This follows torch.optim.Muon with adjust_lr_fn="match_rms_adamw", in FP32. A step is then as large as
 * AdamW's, and the two optimizers can share one learning rate. */
#pragma once

#include "tensor/parameters.h"

struct muon {
    const struct parameters *set;
    int first, count; /* the range of the flat parameters that holds the hidden matrices */
    struct mat spare, gram, factor, squares; /* scratch */
};

/* Cuts the scratch matrices from the arena. */
struct muon muon_place(const struct parameters *set, struct arena *arena);

/* Updates the hidden matrices' part of `momentum`, and overwrites their gradient with the orthogonalized
 * update, which the caller subtracts. The gradient is first clipped by `squares` and `max_norm`, as in adamw.
 */
void muon_direction(const struct muon *muon, struct mat momentum, struct mat squares, float max_norm);
