/* Attention over a forest.
 *
 * LANES queries are held across the lanes of vectors while their keys stream past. Gradients of keys and
 * values mirror that: LANES keys are held, and the queries of their intervals stream. Every output has one
 * writer. */
#include <assert.h>

#include "compute/kernels/board_attention.h"

struct scratch {
    held own, down, sum, other_sum, bias;
    chunk streamed, values;
    vec scores[CHUNK], dscores[CHUNK];
    vec kept[CHUNK];      /* what dropout multiplies each pair by */
    int bias_rows[CHUNK]; /* where each key's bias for the held queries is, in a head's row */
};
_Static_assert(sizeof(struct scratch) <= THREAD_SCRATCH, "a thread's scratch is too small");

/* A task is one head of one share of the rows. The shares do not depend on the threads, since each sums its
 * own part of the bias's gradient. */
enum { SHARES = 16, LEAST_SHARE = 4 * QUERY_BLOCK };

struct task {
    int share, head, first, end;
};

static int share_rows(const struct attention *a)
{
    return CEIL_DIV(a->q.rows, SHARES * LEAST_SHARE) * LEAST_SHARE;
}

static int share_count(const struct attention *a)
{
    return CEIL_DIV(a->q.rows, MAX(1, share_rows(a)));
}

static struct task task_at(const struct attention *a, int index, int heads)
{
    int share = index / heads, rows = share_rows(a);
    return (struct task){share, index % heads, share * rows, MIN((share + 1) * rows, a->q.rows)};
}

static ivec hold_ints(struct mat list, int first)
{
    ivec lanes;
    for (int i = 0; i < LANES; i++)
        lanes[i] = ints(list)[MIN(first + i, list.cols - 1)];
    return lanes;
}

static uint32_t dropout_row_of(const struct attention *a, int slot, int head)
{
    return dropout_row(*ints(a->dropout.seed), a->dropout.site, slot * a->lse.cols + head);
}

/* One head of LANES queries, and the keys that they may see. */
struct queries {
    int first, head, dim;
    float scale;
    ivec slot;
    uvec dropout_rows;
    struct mat k, v;
    const int *keys, *keys_end;
};

static struct queries take_queries(struct scratch *s, const struct attention *a, int first, int head)
{
    int dim = a->head_dim, key_head = head / (a->q.cols / a->k.cols);
    const int *bounds = ints(a->mask->first_key) + first / QUERY_BLOCK, *keys = ints(a->mask->keys);
    struct queries q = {first,
                        head,
                        dim,
                        1 / sqrtf(dim),
                        hold_ints(a->mask->slot, first),
                        .k = head_of(a->k, key_head, dim),
                        .v = head_of(a->v, key_head, dim),
                        .keys = keys + bounds[0],
                        .keys_end = keys + bounds[1]};
    for (int i = 0; a->dropout.rate && i < LANES; i++)
        q.dropout_rows[i] = dropout_row_of(a, q.slot[i], head);
    hold(s->own, head_of(a->q, head, dim), first, q.scale);
    clear(s->sum, dim);
    return q;
}

static void add_bias(struct scratch *s, const struct queries *q, const struct attention *a, int count)
{
    struct row bias = row_part(a->bias, q->head, 0, a->bias.cols);
    int period = a->period, column = q->first % period, start = 0;
    for (int j = 0; j < count; j++) {
        if ((unsigned)(q->keys[j] - start) >= (unsigned)period)
            start = q->keys[j] / period * period;
        s->bias_rows[j] = (q->keys[j] - start) * period + column;
        s->scores[j] += load_whole(bias, s->bias_rows[j]);
    }
}

/* Streams the next chunk of keys and values, and scores it. Returns its length. */
static int score_keys(struct scratch *s, struct queries *q, const struct attention *a)
{
    int left = (int)(q->keys_end - q->keys), count = MIN(CHUNK, left);
    const int *keys = q->keys, *begin = ints(a->mask->begin), *end = ints(a->mask->end);
    stream(s->streamed, q->k, keys, left);
    stream(s->values, q->v, keys, left);
    dot(s->scores, s->streamed, count, s->own, q->dim);
    if (a->bias.data)
        add_bias(s, q, a, count);
    ivec slot = q->slot;
    for (int j = 0; j < count; j++)
        s->scores[j] =
            choose((slot >= begin[keys[j]]) & (slot < end[keys[j]]), s->scores[j], splat(-INFINITY));
    for (int j = 0; a->dropout.rate && j < count; j++)
        s->kept[j] = dropout_factors(q->dropout_rows + keys[j], a->dropout.rate);
    q->keys += count;
    return count;
}

static void drop(const struct scratch *s, const struct attention *a, vec *pairs, int count)
{
    for (int j = 0; a->dropout.rate && j < count; j++)
        pairs[j] *= s->kept[j];
}

/* The running sums are kept in range by powers of two, which round nothing. So it changes no bit of a query's
 * result where the chunks are cut, or what else is in the batch. */
static void attend(struct scratch *s, const struct attention *a, int first, int head)
{
    struct queries q = take_queries(s, a, first, head);
    vec halvings = splat(-1e30f), total = {0};
    for (int count; (count = score_keys(s, &q, a));) {
        vec top = splat(-INFINITY), before = halvings;
        for (int j = 0; j < count; j++)
            top = larger(top, s->scores[j]);
        halvings = larger(halvings, doublings(top));
        vec keep = halved_exponential(splat(0), halvings - before);
        total *= keep;
        for (int j = 0; j < count; j++)
            total += s->scores[j] = halved_exponential(s->scores[j], halvings);
        drop(s, a, s->scores, count);
        mix(s->sum, q.dim, keep, s->values, s->scores, count);
    }
    put_back(head_of(a->out, head, q.dim), first, s->sum, 1 / total);
    for (int i = 0; i < LANES && first + i < a->q.rows; i++)
        floats(a->lse, first + i)[head] = halvings[i] * (float)M_LN2 + logf(total[i]);
}

void KERNEL(attention)(struct backend *be, const struct attention *a)
{
    int heads = a->q.cols / a->head_dim;
    if (is_in_groups(a))
        return attend_in_groups(be, a);
#pragma omp parallel for schedule(dynamic) num_threads(be->threads)
    for (int i = 0; i < share_count(a) * heads; i++)
        for (struct task t = task_at(a, i, heads); t.first < t.end; t.first += LANES)
            attend(thread_scratch(be), a, t.first, t.head);
}

static void query_gradients(struct scratch *s, const struct attention *a, const struct gradients *g,
                            struct task t)
{
    struct queries q = take_queries(s, a, t.first, t.head);
    hold(s->down, head_of(g->dout, q.head, q.dim), q.first, 1);
    hold(s->other_sum, head_of(a->out, q.head, q.dim), q.first, 1);
    vec delta = {0}, lse = {0}, real = choose(first_lanes(t.end - t.first), splat(1), splat(0));
    for (int d = 0; d < q.dim; d++)
        delta += s->down[d] * s->other_sum[d];
    for (int i = 0; i < LANES; i++) {
        int n = MIN(q.first + i, a->q.rows - 1);
        lse[i] = floats(a->lse, n)[q.head];
        floats(g->delta, n)[q.head] = delta[i];
    }
    float *dbias = mat_at(g->dbias, t.share * a->lse.cols + t.head, 0);
    for (int count; (count = score_keys(s, &q, a));) {
        dot(s->dscores, s->values, count, s->down, q.dim);
        drop(s, a, s->dscores, count);
        for (int j = 0; j < count; j++)
            s->dscores[j] = exponential(s->scores[j] - lse) * (s->dscores[j] - delta);
        for (int j = 0; dbias && j < count; j++)
            *(vec *)(dbias + s->bias_rows[j]) += real * s->dscores[j];
        mix(s->sum, q.dim, splat(1), s->streamed, s->dscores, count);
    }
    put_back(head_of(g->dq, q.head, q.dim), q.first, s->sum, splat(q.scale));
}

/* The LANES keys that are held. */
struct keys {
    int first;
    ivec begin, end;
};

/* Adds to the keys' gradients what comes of one head of the queries [n, end), or of a chunk of them. */
static void stream_queries(struct scratch *s, const struct attention *a, const struct gradients *g,
                           struct keys k, int head, int n, int end)
{
    int dim = a->head_dim, count = MIN(CHUNK, end - n);
    stream(s->streamed, mat_rows(head_of(a->q, head, dim), n, end - n), NULL, end - n);
    stream(s->values, mat_rows(head_of(g->dout, head, dim), n, end - n), NULL, end - n);
    dot(s->scores, s->streamed, count, s->own, dim);
    dot(s->dscores, s->values, count, s->down, dim);
    for (int i = 0, at = n % MAX(1, a->period); a->bias.data && i < count;
         i++, at = at + 1 < a->period ? at + 1 : 0)
        s->scores[i] += s->bias[at];
    for (int i = 0; a->dropout.rate && i < count; i++)
        s->kept[i] =
            dropout_factors(dropout_row_of(a, n + i, head) + k.first + (uvec){LANE_NUMBERS}, a->dropout.rate);
    drop(s, a, s->dscores, count);
    const float *lse = floats(a->lse, n) + head, *delta = floats(g->delta, n) + head;
    long lse_stride = a->lse.stride, delta_stride = g->delta.stride;
    for (int i = 0; i < count; i++) {
        vec share = exponential(s->scores[i] - lse[i * lse_stride]);
        s->scores[i] = choose((k.begin <= n + i) & (k.end > n + i), share, splat(0));
        s->dscores[i] = s->scores[i] * (s->dscores[i] - delta[i * delta_stride]);
    }
    drop(s, a, s->scores, count);
    mix(s->sum, dim, splat(1), s->streamed, s->dscores, count);
    mix(s->other_sum, dim, splat(1), s->values, s->scores, count);
}

static void key_gradients(struct scratch *s, const struct attention *a, const struct gradients *g,
                          struct task t)
{
    int dim = a->head_dim, sharing = a->q.cols / a->k.cols, period = a->period;
    float scale = 1 / sqrtf(dim);
    struct keys k = {t.first, hold_ints(a->mask->begin, t.first), hold_ints(a->mask->end, t.first)};
    int from = k.begin[0], to = k.end[0];
    for (int i = 1; i < LANES; i++)
        from = MIN(from, k.begin[i]), to = MAX(to, k.end[i]);
    hold(s->own, head_of(a->k, t.head, dim), t.first, scale);
    hold(s->down, head_of(a->v, t.head, dim), t.first, 1);
    clear(s->sum, dim);
    clear(s->other_sum, dim);
    for (int head = t.head * sharing; head < (t.head + 1) * sharing; head++) {
        if (a->bias.data)
            hold(s->bias, mat_over(floats(a->bias, head), F32, period, period), t.first % period, 1);
        for (int n = from; n < to; n += CHUNK)
            stream_queries(s, a, g, k, head, n, to);
    }
    put_back(head_of(g->dk, t.head, dim), t.first, s->sum, splat(scale));
    put_back(head_of(g->dv, t.head, dim), t.first, s->other_sum, splat(1));
}

void KERNEL(attention_backward)(struct backend *be, struct mat dq, struct mat dk, struct mat dv,
                                struct mat scratch, struct mat dout, const struct attention *a)
{
    int heads = a->q.cols / a->head_dim, kv_heads = a->k.cols / a->head_dim, shares = share_count(a);
    struct gradients g = {dq, dk, dv, dout, scratch, NO_MAT};
    if (is_in_groups(a))
        return gradients_in_groups(be, a, &g);
    if (a->dbias.data)
        g.dbias = mat_over(shared_scratch(be), F32, shares * heads, a->dbias.cols);
    assert(mat_bytes(g.dbias) <= SHARED_SCRATCH);
#pragma omp parallel num_threads(be->threads)
    {
#pragma omp for schedule(dynamic)
        for (int i = 0; i < shares * heads; i++) {
            if (g.dbias.data)
                memset(floats(g.dbias, i), 0, g.dbias.cols * sizeof(float));
            for (struct task t = task_at(a, i, heads); t.first < t.end; t.first += LANES)
                query_gradients(thread_scratch(be), a, &g, t);
        }
#pragma omp for nowait
        for (int head = 0; head < a->dbias.rows; head++)
            for (int share = 0; share < shares; share++)
                add_row(row_of(a->dbias, head), row_of(g.dbias, share * heads + head));
#pragma omp for schedule(dynamic)
        for (int i = 0; i < shares * kv_heads; i++)
            for (struct task t = task_at(a, i, kv_heads); t.first < t.end; t.first += LANES)
                key_gradients(thread_scratch(be), a, &g, t);
    }
}
