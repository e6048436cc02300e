/* A fast path of attention.c, for bidirectional attention within boards. A board is P = a->period consecutive
 * slots that all see each other and nothing else, so no mask is needed.
 *
 * One head of one board fits the L1 cache. So its keys and values are loaded once, the softmax need not be
 * online, and a single backward pass gives all the gradients. Queries are held LANES at a time, as in
 * small_products.h. The other operands are cut into slabs of LANES columns. */
#pragma once

#include "compute/kernels/small_products.h"

enum { MAX_SQUARES = 64, MAX_SLABS = MAX_HEAD_DIM / LANES, BOARD_PARTITIONS = 8 };

/* The arguments of the backward pass, here and in attention.c. */
struct gradients {
    struct mat dq, dk, dv, dout;
    struct mat delta; /* (N,H): dot(dout, out), which is the softmax's mean of dot(dout, v) */
    struct mat dbias; /* partial sums: a row for each head of each partition */
};

typedef vec slab[MAX_SQUARES]; /* LANES columns of each row of a board */

struct board_scratch {
    slab scores, dscores; /* a vector for each key, with a lane for each held query */
    row_block held_q, held_dout, sum;
    struct {
        slab k, v, q, dout, dk, dv;
    } slabs[MAX_SLABS];
};
_Static_assert(sizeof(struct board_scratch) <= THREAD_SCRATCH, "a thread's scratch is too small");

/* Does the fast path apply? It needs whole boards, a bias, no dropout, and a KV head for each query head. */
static inline bool is_board_attention(const struct attention *a)
{
    int size = a->period, rows = a->q.rows;
    if (!a->bias.data || a->dropout.rate || size > MAX_SQUARES || rows % size || a->q.cols != a->k.cols)
        return false;
    int mismatches = a->mask->begin.cols != rows;
    for (int first = 0; first < rows && !mismatches; first += size)
        for (int j = first; j < first + size; j++)
            mismatches += ints(a->mask->begin)[j] != first || ints(a->mask->end)[j] != first + size;
    return !mismatches;
}

/* out[j] = addend[j * step] + the sum over d of rows[j][d] * lanes[d]. `addend` holds unaligned vectors. */
INLINE void add_dots(slab out, const void *addend, long step, const slab rows, const vec *lanes, int size)
{
    for (long j = 0; j < size; j += ACCUMULATORS) {
        vec sums[ACCUMULATORS];
        UNROLLED
        for (int g = 0; g < ACCUMULATORS; g++)
            memcpy(&sums[g], (const char *)addend + (j + g) * step * sizeof(vec), sizeof(vec));
        const float *at = (const float *)&rows[j];
        for (const vec *lane = lanes; lane < lanes + LANES; lane++, at++) {
            UNROLLED
            for (int g = 0; g < ACCUMULATORS; g++)
                sums[g] += at[g * LANES] * *lane;
        }
        UNROLLED
        for (int g = 0; g < ACCUMULATORS; g++)
            out[j + g] = sums[g];
    }
}

/* lanes[d] = the sum over j of rows[j][d] * weights[j]. */
INLINE void weighted_sum(vec *lanes, const slab rows, const slab weights, int size)
{
    vec sums[LANES] = {0};
    for (long j = 0; j < size; j++) {
        UNROLLED
        for (int d = 0; d < LANES; d++)
            sums[d] += ((const float *)&rows[j])[d] * weights[j];
    }
    UNROLLED
    for (int d = 0; d < LANES; d++)
        lanes[d] = sums[d];
}

/* One head of one board, whose slots are [first, first + size). */
struct board_head {
    int first, size, head, dim, slabs;
};

INLINE struct mat part_of(struct mat m, struct board_head c)
{
    return mat_rows(head_of(m, c.head, c.dim), c.first, c.size);
}

/* Loads slab `index` of one board's rows, and prefetches the same slab of the next board. */
static inline void load_slab(slab to, struct mat m, int index)
{
    for (long j = 0; j < m.rows; j++) {
        to[j] = load(row_of(m, j), index * LANES);
        __builtin_prefetch(mat_at(m, m.rows + j, index * LANES), 0, 2);
    }
}

static inline void store_slab(struct mat m, int index, const slab from, float scale)
{
    for (long j = 0; j < m.rows; j++) {
        store(row_of(m, j), index * LANES, from[j] * scale);
        __builtin_prefetch(mat_at(m, m.rows + j, index * LANES), 0, 2);
    }
}

/* Holds the LANES queries from `query` on, and sets s->scores to q k^T / sqrt(D) + bias. */
static inline void score_queries(struct board_scratch *s, const struct attention *a, struct board_head c,
                                 int query)
{
    const void *bias = floats(a->bias, c.head) + query;
    load_transposed(s->held_q, part_of(a->q, c), query, 1 / sqrtf(c.dim));
    for (int i = 0; i < c.slabs; i++)
        add_dots(s->scores, i ? s->scores : bias, i ? 1 : c.size / LANES, s->slabs[i].k,
                 s->held_q + i * LANES, c.size);
}

static inline void load_keys(struct board_scratch *s, const struct attention *a, struct board_head c)
{
    for (int i = 0; i < c.slabs; i++) {
        load_slab(s->slabs[i].k, part_of(a->k, c), i);
        load_slab(s->slabs[i].v, part_of(a->v, c), i);
    }
}

static inline void attend_board_head(struct board_scratch *s, const struct attention *a, struct board_head c)
{
    load_keys(s, a, c);
    for (int query = 0; query < c.size; query += LANES) {
        score_queries(s, a, c, query);
        vec max_score = s->scores[0], total = {0};
        for (int j = 0; j < c.size; j += 2)
            max_score = vec_max(max_score, vec_max(s->scores[j], s->scores[j + 1]));
        for (int j = 0; j < c.size; j++)
            total += s->scores[j] = fast_exp2((s->scores[j] - max_score) * (float)M_LOG2E);
        for (int i = 0; i < c.slabs; i++)
            weighted_sum(s->sum + i * LANES, s->slabs[i].v, s->scores, c.size);
        store_transposed(part_of(a->out, c), query, s->sum, 1 / total);
        for (int i = 0; i < LANES; i++)
            floats(a->lse, c.first + query + i)[c.head] = max_score[i] + logf(total[i]);
    }
}

/* Overwrites this head's dq, dk and dv, and adds to `dbias`. attention.c gives the formula. */
static inline void board_head_gradients(struct board_scratch *s, const struct attention *a,
                                        const struct gradients *g, struct board_head c, vec *dbias)
{
    static const vec zero;
    float scale = 1 / sqrtf(c.dim);
    load_keys(s, a, c);
    for (int i = 0; i < c.slabs; i++) {
        load_slab(s->slabs[i].q, part_of(a->q, c), i);
        load_slab(s->slabs[i].dout, part_of(g->dout, c), i);
    }
    for (int query = 0; query < c.size; query += LANES, dbias++) {
        vec delta = {0}, lse;
        load_transposed(s->held_dout, part_of(g->dout, c), query, 1);
        load_transposed(s->sum, part_of(a->out, c), query, 1);
        for (int d = 0; d < c.dim; d++)
            delta -= s->held_dout[d] * s->sum[d];
        for (int i = 0; i < LANES; i++)
            lse[i] = floats(a->lse, c.first + query + i)[c.head];
        score_queries(s, a, c, query);
        for (int i = 0; i < c.slabs; i++)
            add_dots(s->dscores, i ? s->dscores : &delta, i > 0, s->slabs[i].v, s->held_dout + i * LANES,
                     c.size);
        for (long j = 0; j < c.size; j++)
            dbias[j * (c.size / LANES)] += s->dscores[j] *= s->scores[j] =
                fast_exp2((s->scores[j] - lse) * (float)M_LOG2E);
        for (int i = 0; i < c.slabs; i++) {
            vec *dk = s->slabs[i].dk, *dv = s->slabs[i].dv;
            weighted_sum(s->sum + i * LANES, s->slabs[i].k, s->dscores, c.size);
            add_dots(dk, query ? dk : &zero, query > 0, s->dscores, s->slabs[i].q + query, c.size);
            add_dots(dv, query ? dv : &zero, query > 0, s->scores, s->slabs[i].dout + query, c.size);
        }
        store_transposed(part_of(g->dq, c), query, s->sum, splat(scale));
    }
    for (int i = 0; i < c.slabs; i++) {
        store_slab(part_of(g->dk, c), i, s->slabs[i].dk, scale);
        store_slab(part_of(g->dv, c), i, s->slabs[i].dv, 1);
    }
}

static inline struct board_head board_head_at(const struct attention *a, int board, int head)
{
    return (struct board_head){board * a->period, a->period, head, a->head_dim, CEIL_DIV(a->head_dim, LANES)};
}

static inline void board_attention(struct backend *be, const struct attention *a)
{
#pragma omp parallel for collapse(2) num_threads(be->threads)
    for (int board = 0; board < a->q.rows / a->period; board++)
        for (int head = 0; head < a->lse.cols; head++)
            attend_board_head(thread_scratch(be), a, board_head_at(a, board, head));
}

/* Each partition of the boards has its own partial sum of dbias (see kernels.h). */
static inline void board_attention_backward(struct backend *be, const struct attention *a,
                                            const struct gradients *g)
{
    int heads = a->lse.cols, boards = a->q.rows / a->period, partitions = MIN(boards, BOARD_PARTITIONS);
    struct mat dbias = mat_over(shared_scratch(be), F32, partitions * heads, a->dbias.cols);
#pragma omp parallel num_threads(be->threads)
    {
#pragma omp for
        for (int i = 0; i < dbias.rows; i++) {
            vec *sums = memset(floats(dbias, i), 0, dbias.cols * sizeof(float));
            for (int partition = i / heads, board = boards * partition / partitions;
                 board < boards * (partition + 1) / partitions; board++)
                board_head_gradients(thread_scratch(be), a, g, board_head_at(a, board, i % heads), sums);
        }
#pragma omp for nowait
        for (int head = 0; head < heads; head++)
            for (int partition = 0; partition < partitions; partition++)
                add_row(row_of(a->dbias, head), row_of(dbias, partition * heads + head));
    }
}
