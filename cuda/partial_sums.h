/* Deterministic sums over many rows, without atomics. A kernel divides its rows into partitions, and each
 * partition adds to its own copy of the result in the scratch memory. The copies are then added in a fixed
 * order. */
#pragma once

#include "gpu.h"

struct partial_sums {
    mat sum;    /* F32: the final result */
    mat copies; /* `count` copies, stacked by rows; with only one partition, this is `sum` itself */
    int count;
};

/* Zeroes as many copies as fit the scratch, up to `wanted`. The count is always at least 1. */
partial_sums partial_sums_begin(backend *be, mat sum, int wanted);

/* Adds the copies to s.sum. */
void partial_sums_finish(backend *be, const partial_sums &s);
