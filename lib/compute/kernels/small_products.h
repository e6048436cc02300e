/* Small products in which one factor's rows are held across the lanes of vectors, LANES at a time, and the
 * other's stream past in chunks. Nothing is then summed across a vector. */
#pragma once

#include "compute/kernels/kernels.h"

enum {
    CHUNK = 32,            /* rows streamed at a time; two chunks and their sums fit the first-level cache */
    GROUP = REGISTERS / 2, /* sums kept in registers */
    PITCH = MAX_HEAD_DIM + LANES, /* which staggers the rows over a cache's sets */
};
_Static_assert(QUERY_BLOCK % LANES == 0 && CHUNK % GROUP == 0 && GROUP % LANES == 0, "blocks must nest");

typedef vec held[MAX_HEAD_DIM]; /* element d of LANES rows */
typedef float chunk[CHUNK][PITCH];

/* One head of a matrix. */
static inline struct mat head_of(struct mat m, int head, int dim)
{
    return mat_cols(m, head * dim, dim);
}

static inline void clear(held lanes, int dim)
{
    memset(lanes, 0, CEIL_DIV(dim, GROUP) * GROUP * sizeof(vec));
}

/* The rows from `first` on; the last is repeated if they run out. */
static inline void hold(vec *lanes, struct mat m, int first, float scale)
{
    for (int d = 0; d < m.cols; d += LANES) {
        vec block[LANES];
        if (first + LANES <= m.rows && d + LANES <= m.cols) {
            UNROLLED
            for (int i = 0; i < LANES; i++)
                block[i] = load_whole(row_of(m, first + i), d);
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

static inline void put_back(struct mat m, int first, const held lanes, vec scale)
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

/* Takes up to a chunk of the `count` rows that `index` lists, or with no index of the first ones, and fetches
 * those after them. The last is repeated to fill a group. */
static inline void stream(chunk to, struct mat m, const int *index, int count)
{
    int taken = MIN(count, CHUNK), width = CEIL_DIV(m.cols, GROUP) * GROUP;
    for (int j = 0; j < CEIL_DIV(taken, GROUP) * GROUP; j++) {
        int n = MIN(j, taken - 1), ahead = MIN(j + 8, count - 1);
        struct row row = row_of(m, index ? index[n] : n);
        fetch(row_of(m, index ? index[ahead] : ahead));
        if (m.type == BF16 && m.cols == width)
            for (int d = 0; d < width; d += LANES)
                *(vec *)&to[j][d] = load_whole(row, d);
        else
            for (int d = 0; d < width; d += LANES)
                *(vec *)&to[j][d] = load(row, d);
    }
}

/* scores[j] = the dot products of rows[j] with the held rows. */
static inline void dot(vec *scores, const chunk rows, int count, const held lanes, int dim)
{
    for (long j = 0; j < count; j += GROUP) {
        vec sums[GROUP];
        UNROLLED
        for (int g = 0; g < GROUP; g++)
            sums[g] = splat(0);
        const vec *lane = lanes;
        for (const float *at = rows[j]; lane < lanes + dim; at++, lane++) {
            UNROLLED
            for (int g = 0; g < GROUP; g++)
                sums[g] += at[g * PITCH] * *lane;
        }
        UNROLLED
        for (int g = 0; g < GROUP; g++)
            scores[j + g] = sums[g];
    }
}

/* lanes = lanes * keep + the sum of weights[j] * rows[j]. */
static inline void mix(held lanes, int dim, vec keep, const chunk rows, const vec *weights, int count)
{
    for (long d = 0; d < dim; d += GROUP) {
        vec sums[GROUP];
        UNROLLED
        for (int g = 0; g < GROUP; g++)
            sums[g] = lanes[d + g] * keep;
        const float *at = &rows[0][d];
        for (long j = 0; j < count; j++, at += PITCH) {
            UNROLLED
            for (int g = 0; g < GROUP; g++)
                sums[g] += at[g] * weights[j];
        }
        UNROLLED
        for (int g = 0; g < GROUP; g++)
            lanes[d + g] = sums[g];
    }
}
