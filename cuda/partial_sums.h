/* A sum over many rows, without atomics. The rows are dealt into shares, each of which adds to its own copy
 * of the result in the scratch memory; the copies are then added in a fixed order. */
#pragma once

#include "gpu.h"

struct shares {
    mat sum;    /* F32 */
    mat copies; /* one under another; a lone share's is the sum itself */
    int count;
};

/* Zeroes as many copies as fit, up to `wanted`. There is always one. */
shares open_shares(backend *be, mat sum, int wanted);

/* Adds the copies to the sum. */
void close_shares(backend *be, const shares &s);
