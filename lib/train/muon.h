/* Muon (Keller Jordan and others, 2024) moves a matrix along its momentum with all the singular values made
 * about equal, so that rare directions are learned as fast as common ones. It follows torch.optim.Muon with
 * adjust_lr_fn="match_rms_adamw": a step is as large as AdamW's, and the two share a rate. */
#pragma once

#include "tensor/parameters.h"

struct muon {
    const struct parameters *set;
    int first, count; /* the part of the lists that it updates: that of the hidden matrices */
    struct mat spare, gram, factor, squares;
};

struct muon muon_place(const struct parameters *set, struct arena *arena);

/* Updates its part of `momentum`, and puts the direction to move against in place of the gradient.
 * `squares` and `max_norm` clip the gradient first, as for adamw. */
void muon_direction(const struct muon *muon, struct mat momentum, struct mat squares, float max_norm);
