/* Attention over a forest.
 *
 * A task holds LANES queries across the lanes of its vectors and streams their keys past in chunks, so a
 * softmax is never summed across a vector. Gradients of keys and values mirror that: a task holds LANES keys
 * and streams the queries of their intervals. Every output has one writer. Tasks go head by head, so that
 * neighbours find their keys in the cache. */
#include "compute/kernels/lanes.h"

struct scratch {
    held own, down, sum, other_sum;
    chunk streamed, values;
    vec scores[CHUNK], dscores[CHUNK];
};
_Static_assert(sizeof(struct scratch) <= THREAD_SCRATCH, "a thread's scratch is too small");

/* One head of a matrix. */
static struct mat head_of(struct mat m, int head, int dim)
{
    return mat_cols(m, head * dim, dim);
}

static ivec hold_ints(struct mat list, int first)
{
    ivec lanes;
    for (int i = 0; i < LANES; i++)
        lanes[i] = ints(list)[MIN(first + i, list.cols - 1)];
    return lanes;
}

/* One head of LANES queries, and the keys that they may see. */
struct queries {
    int first, head, dim;
    float scale;
    ivec slot;
    struct mat k, v;
    const int *keys, *keys_end;
};

static struct queries take_queries(struct scratch *s, const struct attention *a, int task)
{
    int dim = a->head_dim, blocks = CEIL_DIV(a->q.rows, LANES), first = task % blocks * LANES,
        head = task / blocks;
    int key_head = head / (a->q.cols / a->k.cols);
    const int *bounds = ints(a->sees->first_key) + first / QUERY_BLOCK, *keys = ints(a->sees->keys);
    struct queries q = {first,
                        head,
                        dim,
                        1 / sqrtf(dim),
                        hold_ints(a->sees->slot, first),
                        head_of(a->k, key_head, dim),
                        head_of(a->v, key_head, dim),
                        keys + bounds[0],
                        keys + bounds[1]};
    hold(s->own, head_of(a->q, head, dim), first, q.scale);
    clear(s->sum, dim);
    return q;
}

/* Streams the next chunk of keys and values, and scores it. Returns its length. */
static int score_keys(struct scratch *s, struct queries *q, const struct visibility *sees)
{
    int left = (int)(q->keys_end - q->keys), count = MIN(CHUNK, left);
    stream(s->streamed, q->k, q->keys, left);
    stream(s->values, q->v, q->keys, left);
    dot(s->scores, s->streamed, count, s->own, q->dim);
    for (int j = 0; j < count; j++, q->keys++) {
        ivec visible = (q->slot >= ints(sees->begin)[*q->keys]) & (q->slot < ints(sees->end)[*q->keys]);
        s->scores[j] = choose(visible, s->scores[j], splat(-INFINITY));
    }
    return count;
}

/* The running sums are kept in range by powers of two, which round nothing. So it changes no bit of a query's
 * result where the chunks are cut, or what else is in the batch. */
static void attend(struct scratch *s, const struct attention *a, int task)
{
    struct queries q = take_queries(s, a, task);
    vec halvings = splat(-1e30f), total = {0};
    for (int count; (count = score_keys(s, &q, a->sees));) {
        vec top = splat(-INFINITY), before = halvings;
        for (int j = 0; j < count; j++)
            top = larger(top, s->scores[j]);
        halvings = larger(halvings, doublings(top));
        vec keep = choose(before - halvings < -125.f, splat(0), power_of_two(before - halvings));
        total *= keep;
        for (int j = 0; j < count; j++)
            total += s->scores[j] = halved_exponential(s->scores[j], halvings);
        mix(s->sum, q.dim, keep, s->values, s->scores, count);
    }
    put_back(head_of(a->out, q.head, q.dim), q.first, s->sum, 1 / total);
    for (int i = 0; i < LANES && q.first + i < a->q.rows; i++)
        floats(a->lse, q.first + i)[q.head] = halvings[i] * (float)M_LN2 + logf(total[i]);
}

void KERNEL(attention)(struct backend *be, const struct attention *a)
{
    int tasks = CEIL_DIV(a->q.rows, LANES) * (a->q.cols / a->head_dim);
#pragma omp parallel for schedule(dynamic) num_threads(be->threads)
    for (int task = 0; task < tasks; task++)
        attend(thread_scratch(be), a, task);
}

struct gradients {
    struct mat dq, dk, dv, dout;
    struct mat delta; /* (N,H): dout . out, which is also the mean of dout . v under the softmax */
};

static void query_gradients(struct scratch *s, const struct attention *a, const struct gradients *g, int task)
{
    struct queries q = take_queries(s, a, task);
    hold(s->down, head_of(g->dout, q.head, q.dim), q.first, 1);
    hold(s->other_sum, head_of(a->out, q.head, q.dim), q.first, 1);
    vec delta = {0}, lse = {0};
    for (int d = 0; d < q.dim; d++)
        delta += s->down[d] * s->other_sum[d];
    for (int i = 0; i < LANES; i++) {
        int n = MIN(q.first + i, a->q.rows - 1);
        lse[i] = floats(a->lse, n)[q.head];
        floats(g->delta, n)[q.head] = delta[i];
    }
    for (int count; (count = score_keys(s, &q, a->sees));) {
        dot(s->dscores, s->values, count, s->down, q.dim);
        for (int j = 0; j < count; j++)
            s->dscores[j] = exponential(s->scores[j] - lse) * (s->dscores[j] - delta);
        mix(s->sum, q.dim, splat(1), s->streamed, s->dscores, count);
    }
    put_back(head_of(g->dq, q.head, q.dim), q.first, s->sum, splat(q.scale));
}

static void key_gradients(struct scratch *s, const struct attention *a, const struct gradients *g, int task)
{
    int dim = a->head_dim, blocks = CEIL_DIV(a->k.rows, LANES), sharing = a->q.cols / a->k.cols;
    int first = task % blocks * LANES, key_head = task / blocks;
    float scale = 1 / sqrtf(dim);
    ivec begin = hold_ints(a->sees->begin, first), end = hold_ints(a->sees->end, first);
    int from = begin[0], to = end[0];
    for (int i = 1; i < LANES; i++)
        from = MIN(from, begin[i]), to = MAX(to, end[i]);
    hold(s->own, head_of(a->k, key_head, dim), first, scale);
    hold(s->down, head_of(a->v, key_head, dim), first, 1);
    clear(s->sum, dim);
    clear(s->other_sum, dim);

    for (int head = key_head * sharing; head < (key_head + 1) * sharing; head++)
        for (int n = from; n < to; n += CHUNK) {
            int count = MIN(CHUNK, to - n);
            stream(s->streamed, mat_rows(head_of(a->q, head, dim), n, to - n), NULL, to - n);
            stream(s->values, mat_rows(head_of(g->dout, head, dim), n, to - n), NULL, to - n);
            dot(s->scores, s->streamed, count, s->own, dim);
            dot(s->dscores, s->values, count, s->down, dim);
            for (int i = 0; i < count; i++) {
                vec share = exponential(s->scores[i] - floats(a->lse, n + i)[head]);
                s->scores[i] = choose((begin <= n + i) & (end > n + i), share, splat(0));
                s->dscores[i] = s->scores[i] * (s->dscores[i] - floats(g->delta, n + i)[head]);
            }
            mix(s->sum, dim, splat(1), s->streamed, s->dscores, count);
            mix(s->other_sum, dim, splat(1), s->values, s->scores, count);
        }
    put_back(head_of(g->dk, key_head, dim), first, s->sum, splat(scale));
    put_back(head_of(g->dv, key_head, dim), first, s->other_sum, splat(1));
}

void KERNEL(attention_backward)(struct backend *be, struct mat dq, struct mat dk, struct mat dv,
                                struct mat scratch, struct mat dout, const struct attention *a)
{
    struct gradients g = {dq, dk, dv, dout, scratch};
    int blocks = CEIL_DIV(a->q.rows, LANES);
#pragma omp parallel num_threads(be->threads)
    {
#pragma omp for schedule(dynamic)
        for (int task = 0; task < blocks * (a->q.cols / a->head_dim); task++)
            query_gradients(thread_scratch(be), a, &g, task);
#pragma omp for schedule(dynamic)
        for (int task = 0; task < blocks * (a->k.cols / a->head_dim); task++)
            key_gradients(thread_scratch(be), a, &g, task);
    }
}
