/* Dropout within a kernel. compute/formulas.h defines which elements are dropped. */
#pragma once

#include "compute/formulas.h"
#include "kernel.cuh"

/* A struct dropout as a kernel argument. */
struct dropout_args {
    const int *seed;
    int site;
    float rate;

    dropout_args() = default;
    __host__ dropout_args(const struct dropout *d) : seed(ints(d->seed)), site(d->site), rate(d->rate)
    {
    }
};

/* Each thread constructs this once, so that the seed is read into a register. */
struct dropout_mask {
    uint32_t seed, site, threshold;
    float kept_factor;

    DEVICE explicit dropout_mask(const dropout_args &d)
        : seed(d.rate > 0 ? *d.seed : 0), site(d.site), threshold(dropout_threshold(d.rate)),
          kept_factor(1 / (1 - d.rate))
    {
    }

    /* The element's factor: 0 or 1 / (1 - rate). */
    DEVICE float at(uint32_t row, uint32_t col) const
    {
        return !threshold || scrambled(dropout_row(seed, site, row) + col) >= threshold ? kept_factor : 0;
    }
};
