/* Shorthand for the matmul operation with a single product: out = addend + scale * a b. */
#pragma once

#include "compute/backend.h"

static inline void multiply(struct backend *be, struct mat out, struct mat addend, float scale, struct mat a,
                            struct mat b)
{
    be->ops->matmul(be, out, addend, scale, &(struct product){a, b}, 1);
}
