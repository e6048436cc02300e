/* Attention where each slot sees all of its own small group, such as a board, and nothing else. A head of a
 * group fits the first-level cache, so its keys are read once, and one pass gives all the gradients. */
#pragma once

#include "compute/kernels/small_products.h"

enum { MAX_GROUP = 64, MAX_SLABS = MAX_HEAD_DIM / LANES, GROUP_SHARES = 8 };

struct gradients {
    struct mat dq, dk, dv, dout;
    struct mat delta; /* (N,H): dout . out, which is also the mean of dout . v under the softmax */
    struct mat dbias; /* a row for each head of each share */
};

typedef vec slab[MAX_GROUP]; /* LANES elements of each row of a group */

struct group_scratch {
    slab scores, dscores; /* of each key, for the held queries */
    held own, down, sum;
    struct {
        slab k, v, q, dout, dk, dv;
    } slabs[MAX_SLABS];
};
_Static_assert(sizeof(struct group_scratch) <= THREAD_SCRATCH, "a thread's scratch is too small");

static inline bool is_in_groups(const struct attention *a)
{
    int size = a->period, rows = a->q.rows;
    if (!a->bias.data || a->dropout.rate || size > MAX_GROUP || rows % size || a->q.cols != a->k.cols)
        return false;
    int misfits = a->mask->begin.cols != rows;
    for (int first = 0; first < rows && !misfits; first += size)
        for (int j = first; j < first + size; j++)
            misfits += ints(a->mask->begin)[j] != first || ints(a->mask->end)[j] != first + size;
    return !misfits;
}

/* out[j] = addend[j * step] + the sum of rows[j][d] * lanes[d]. */
INLINE void add_dots(slab out, const void *addend, long step, const slab rows, const vec *lanes, int size)
{
    for (long j = 0; j < size; j += GROUP) {
        vec sums[GROUP];
        UNROLLED
        for (int g = 0; g < GROUP; g++)
            memcpy(&sums[g], (const char *)addend + (j + g) * step * sizeof(vec), sizeof(vec));
        const float *at = (const float *)&rows[j];
        for (const vec *lane = lanes; lane < lanes + LANES; lane++, at++) {
            UNROLLED
            for (int g = 0; g < GROUP; g++)
                sums[g] += at[g * LANES] * *lane;
        }
        UNROLLED
        for (int g = 0; g < GROUP; g++)
            out[j + g] = sums[g];
    }
}

/* lanes[d] = the sum of rows[j][d] * weights[j]. */
INLINE void mix_rows(vec *lanes, const slab rows, const slab weights, int size)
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

/* A head of one group. */
struct cell {
    int first, size, head, dim, slabs;
};

INLINE struct mat part_of(struct mat m, struct cell c)
{
    return mat_rows(head_of(m, c.head, c.dim), c.first, c.size);
}

static inline void take_slab(slab to, struct mat m, int index)
{
    for (long j = 0; j < m.rows; j++) {
        to[j] = load(row_of(m, j), index * LANES);
        __builtin_prefetch(mat_at(m, m.rows + j, index * LANES), 0, 2);
    }
}

static inline void put_slab(struct mat m, int index, const slab from, float scale)
{
    for (long j = 0; j < m.rows; j++) {
        store(row_of(m, j), index * LANES, from[j] * scale);
        __builtin_prefetch(mat_at(m, m.rows + j, index * LANES), 0, 2);
    }
}

/* Holds LANES queries, and scores them. */
static inline void score_group(struct group_scratch *s, const struct attention *a, struct cell c, int query)
{
    const void *bias = floats(a->bias, c.head) + query;
    hold(s->own, part_of(a->q, c), query, 1 / sqrtf(c.dim));
    for (int i = 0; i < c.slabs; i++)
        add_dots(s->scores, i ? s->scores : bias, i ? 1 : c.size / LANES, s->slabs[i].k, s->own + i * LANES,
                 c.size);
}

static inline void take_keys(struct group_scratch *s, const struct attention *a, struct cell c)
{
    for (int i = 0; i < c.slabs; i++) {
        take_slab(s->slabs[i].k, part_of(a->k, c), i);
        take_slab(s->slabs[i].v, part_of(a->v, c), i);
    }
}

static inline void attend_cell(struct group_scratch *s, const struct attention *a, struct cell c)
{
    take_keys(s, a, c);
    for (int query = 0; query < c.size; query += LANES) {
        score_group(s, a, c, query);
        vec top = s->scores[0], total = {0};
        for (int j = 0; j < c.size; j += 2)
            top = larger(top, larger(s->scores[j], s->scores[j + 1]));
        for (int j = 0; j < c.size; j++)
            total += s->scores[j] = decay((s->scores[j] - top) * (float)M_LOG2E);
        for (int i = 0; i < c.slabs; i++)
            mix_rows(s->sum + i * LANES, s->slabs[i].v, s->scores, c.size);
        put_back(part_of(a->out, c), query, s->sum, 1 / total);
        for (int i = 0; i < LANES; i++)
            floats(a->lse, c.first + query + i)[c.head] = top[i] + logf(total[i]);
    }
}

static inline void cell_gradients(struct group_scratch *s, const struct attention *a,
                                  const struct gradients *g, struct cell c, vec *dbias)
{
    static const vec zero;
    float scale = 1 / sqrtf(c.dim);
    take_keys(s, a, c);
    for (int i = 0; i < c.slabs; i++) {
        take_slab(s->slabs[i].q, part_of(a->q, c), i);
        take_slab(s->slabs[i].dout, part_of(g->dout, c), i);
    }
    for (int query = 0; query < c.size; query += LANES, dbias++) {
        vec delta = {0}, lse;
        hold(s->down, part_of(g->dout, c), query, 1);
        hold(s->sum, part_of(a->out, c), query, 1);
        for (int d = 0; d < c.dim; d++)
            delta -= s->down[d] * s->sum[d];
        for (int i = 0; i < LANES; i++)
            lse[i] = floats(a->lse, c.first + query + i)[c.head];
        score_group(s, a, c, query);
        for (int i = 0; i < c.slabs; i++)
            add_dots(s->dscores, i ? s->dscores : &delta, i > 0, s->slabs[i].v, s->down + i * LANES, c.size);
        for (long j = 0; j < c.size; j++)
            dbias[j * (c.size / LANES)] += s->dscores[j] *= s->scores[j] =
                decay((s->scores[j] - lse) * (float)M_LOG2E);
        for (int i = 0; i < c.slabs; i++) {
            vec *dk = s->slabs[i].dk, *dv = s->slabs[i].dv;
            mix_rows(s->sum + i * LANES, s->slabs[i].k, s->dscores, c.size);
            add_dots(dk, query ? dk : &zero, query > 0, s->dscores, s->slabs[i].q + query, c.size);
            add_dots(dv, query ? dv : &zero, query > 0, s->scores, s->slabs[i].dout + query, c.size);
        }
        put_back(part_of(g->dq, c), query, s->sum, splat(scale));
    }
    for (int i = 0; i < c.slabs; i++) {
        put_slab(part_of(g->dk, c), i, s->slabs[i].dk, scale);
        put_slab(part_of(g->dv, c), i, s->slabs[i].dv, 1);
    }
}

static inline struct cell cell_at(const struct attention *a, int group, int head)
{
    return (struct cell){group * a->period, a->period, head, a->head_dim, CEIL_DIV(a->head_dim, LANES)};
}

static inline void attend_in_groups(struct backend *be, const struct attention *a)
{
#pragma omp parallel for collapse(2) num_threads(be->threads)
    for (int group = 0; group < a->q.rows / a->period; group++)
        for (int head = 0; head < a->lse.cols; head++)
            attend_cell(thread_scratch(be), a, cell_at(a, group, head));
}

/* A fixed number of shares of the groups keeps the thread count out of dbias. */
static inline void gradients_in_groups(struct backend *be, const struct attention *a,
                                       const struct gradients *g)
{
    int heads = a->lse.cols, groups = a->q.rows / a->period, shares = MIN(groups, GROUP_SHARES);
    struct mat dbias = mat_over(shared_scratch(be), F32, shares * heads, a->dbias.cols);
#pragma omp parallel num_threads(be->threads)
    {
#pragma omp for
        for (int i = 0; i < dbias.rows; i++) {
            vec *sums = memset(floats(dbias, i), 0, dbias.cols * sizeof(float));
            for (int share = i / heads, group = groups * share / shares;
                 group < groups * (share + 1) / shares; group++)
                cell_gradients(thread_scratch(be), a, g, cell_at(a, group, i % heads), sums);
        }
#pragma omp for nowait
        for (int head = 0; head < heads; head++)
            for (int share = 0; share < shares; share++)
                add_row(row_of(a->dbias, head), row_of(dbias, share * heads + head));
    }
}
