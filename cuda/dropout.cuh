/* A struct dropout, as a kernel's argument. */
#pragma once

#include "compute/formulas.h"
#include "kernel.cuh"

struct dropout_args {
    const int *seed;
    int site;
    float rate;

    dropout_args() = default;
    __host__ dropout_args(const struct dropout *d) : seed(ints(d->seed)), site(d->site), rate(d->rate)
    {
    }
};

/* Made once by each thread, which then has the seed in a register. */
struct mask {
    uint32_t seed, site, threshold;
    float gain;

    DEVICE explicit mask(const dropout_args &d)
        : seed(d.rate > 0 ? *d.seed : 0), site(d.site), threshold(dropout_threshold(d.rate)),
          gain(1 / (1 - d.rate))
    {
    }

    /* What that element is multiplied by. */
    DEVICE float at(uint32_t row, uint32_t col) const
    {
        return !threshold || scrambled(dropout_row(seed, site, row) + col) >= threshold ? gain : 0;
    }
};
