/* Small matrix products, for attention and pair_scores.
 *
 * One operand is "held": LANES of its rows are transposed into a row_block, so that each row has one SIMD
 * lane. The other operand is "streamed": its rows are converted to F32 a chunk at a time, and their elements
 * are broadcast. Each lane then accumulates the results of its own row, and no horizontal sum is needed. */
#pragma once

#include "compute/kernels/kernels.h"

enum {
    CHUNK = 32,                   /* rows streamed at a time; two chunks and their sums fit the L1 cache */
    ACCUMULATORS = REGISTERS / 2, /* sums kept in registers */
    PITCH = MAX_HEAD_DIM + LANES, /* floats in a chunk's row, padded against cache set conflicts */
};
_Static_assert(QUERY_BLOCK % LANES == 0 && CHUNK % ACCUMULATORS == 0 && ACCUMULATORS % LANES == 0,
               "blocks must nest");

typedef vec row_block[MAX_HEAD_DIM]; /* vector d has element d of each of LANES rows */
typedef float chunk[CHUNK][PITCH];

/* The columns of one head. */
static inline struct mat head_of(struct mat m, int head, int dim)
{
    return mat_cols(m, head * dim, dim);
}

static inline void clear_block(row_block lanes, int dim)
{
    memset(lanes, 0, CEIL_DIV(dim, ACCUMULATORS) * ACCUMULATORS * sizeof(vec));
}

/* Transposes rows [first, first + LANES) of m into `lanes`, times `scale`. Past the end, the last row
 * repeats. */
static inline void load_transposed(vec *lanes, struct mat m, int first, float scale)
{
    for (int d = 0; d < m.cols; d += LANES) {
        vec block[LANES];
        if (first + LANES <= m.rows && d + LANES <= m.cols) {
            UNROLLED
            for (int i = 0; i < LANES; i++)
                block[i] = load_unchecked(row_of(m, first + i), d);
        } else {
            for (int i = 0; i < LANES; i++)
                block[i] = load(row_of(m, MIN(first + i, m.rows - 1)), d);
        }
        transpose(block);
        UNROLLED
        for (int i = 0; i < LANES; i++)
            lanes[d + i] = block[i] * scale;
    }
}

/* The inverse of load_transposed, with a scale for each row. Rows past the end of m are not written. */
static inline void store_transposed(struct mat m, int first, const row_block lanes, vec scale)
{
    for (int d = 0; d < m.cols; d += LANES) {
        vec block[LANES];
        UNROLLED
        for (int i = 0; i < LANES; i++)
            block[i] = lanes[d + i] * scale;
        transpose(block);
        for (int i = 0; i < MIN(LANES, m.rows - first); i++)
            store(row_of(m, first + i), d, block[i]);
    }
}

/* Loads the first CHUNK of `count` rows, and prefetches the rows that follow. `index` lists the rows, or is
 * NULL for 0, 1, 2... The last row is repeated up to a multiple of ACCUMULATORS. */
static inline void load_chunk(chunk to, struct mat m, const int *index, int count)
{
    int taken = MIN(count, CHUNK), width = CEIL_DIV(m.cols, ACCUMULATORS) * ACCUMULATORS;
    for (int j = 0; j < CEIL_DIV(taken, ACCUMULATORS) * ACCUMULATORS; j++) {
        int n = MIN(j, taken - 1), ahead = MIN(j + 8, count - 1);
        struct row row = row_of(m, index ? index[n] : n);
        prefetch_row(row_of(m, index ? index[ahead] : ahead));
        if (m.type == BF16 && m.cols == width)
            for (int d = 0; d < width; d += LANES)
                *(vec *)&to[j][d] = load_unchecked(row, d);
        else
            for (int d = 0; d < width; d += LANES)
                *(vec *)&to[j][d] = load(row, d);
    }
}

/* Lane i of scores[j] = the dot product of rows[j] with held row i. */
static inline void chunk_dots(vec *scores, const chunk rows, int count, const row_block lanes, int dim)
{
    for (long j = 0; j < count; j += ACCUMULATORS) {
        vec sums[ACCUMULATORS];
        UNROLLED
        for (int g = 0; g < ACCUMULATORS; g++)
            sums[g] = splat(0);
        const vec *lane = lanes;
        for (const float *at = rows[j]; lane < lanes + dim; at++, lane++) {
            UNROLLED
            for (int g = 0; g < ACCUMULATORS; g++)
                sums[g] += at[g * PITCH] * *lane;
        }
        UNROLLED
        for (int g = 0; g < ACCUMULATORS; g++)
            scores[j + g] = sums[g];
    }
}

/* Held row i = itself * rescale[i] + the sum over j of weights[j][i] * rows[j]. */
static inline void add_weighted_chunk(row_block lanes, int dim, vec rescale, const chunk rows,
                                      const vec *weights, int count)
{
    for (long d = 0; d < dim; d += ACCUMULATORS) {
        vec sums[ACCUMULATORS];
        UNROLLED
        for (int g = 0; g < ACCUMULATORS; g++)
            sums[g] = lanes[d + g] * rescale;
        const float *at = &rows[0][d];
        for (long j = 0; j < count; j++, at += PITCH) {
            UNROLLED
            for (int g = 0; g < ACCUMULATORS; g++)
                sums[g] += at[g] * weights[j];
        }
        UNROLLED
        for (int g = 0; g < ACCUMULATORS; g++)
            lanes[d + g] = sums[g];
    }
}
