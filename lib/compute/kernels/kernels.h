/* The CPU's operations, written once over simd.h; compute/ops.h says what each does.
 * The Makefile compiles this folder for each instruction set, whose name KERNEL adds to every symbol. */
#pragma once

#include <math.h>
#include <omp.h>

#include "base/memory.h"
#include "compute/cpu.h"
#include "compute/formulas.h"
#include "compute/kernels/simd.h"

#ifndef ISA
#define ISA portable
#endif
#define JOIN(name, isa) name##_##isa
#define JOIN_EXPANDED(name, isa) JOIN(name, isa)
#define KERNEL(name) JOIN_EXPANDED(name, ISA)

#define DECLARE(name) __typeof__(*(struct ops){0}.name) KERNEL(name);
EACH_OPERATION(DECLARE)

/* Waking the other threads costs about as much as touching some thousands of elements. */
static inline int threads_for(const struct backend *be, struct mat m)
{
    return (long)m.rows * m.cols < 16384 ? 1 : be->threads;
}

static inline void *thread_scratch(struct backend *be)
{
    return ((struct cpu *)be)->scratch + SHARED_SCRATCH + (size_t)omp_get_thread_num() * THREAD_SCRATCH;
}

static inline void *shared_scratch(struct backend *be)
{
    return ((struct cpu *)be)->scratch;
}

static inline int *ints(struct mat m)
{
    return m.data;
}

static inline float *floats(struct mat m, long row)
{
    return (float *)m.data + row * m.stride;
}

/* Part of a row that is known to be F32. */
INLINE struct row stretch(struct mat m, long row, int col, int length)
{
    m.type = F32;
    return row_part(m, row, col, length);
}

INLINE void copy_row(struct row out, struct row in)
{
    for (int i = 0; i < out.length; i += LANES)
        store(out, i, load(in, i));
}

INLINE void add_row(struct row out, struct row in)
{
    for (int i = 0; i < out.length; i += LANES)
        store(out, i, load(out, i) + load(in, i));
}

/* What dropout multiplies elements by, given the dropout_row of each plus its column. */
INLINE vec dropout_factors(uvec places, float rate)
{
    SCRAMBLE(places);
    return choose(places >= dropout_threshold(rate), splat(1 / (1 - rate)), splat(0));
}
