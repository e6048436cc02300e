/* Attention over runs of rows. */
#include "compute/kernels/kernels.h"

/* One head of one query. Its keys and values are reached by a member's place in the run. */
struct run {
    const struct segment_attention *a;
    const int *members;
    int first, count, col, dim;
};

INLINE struct run run_of(const struct segment_attention *a, int query, int head, int dim)
{
    int first = ints(a->first)[query];
    return (struct run){a,  ints(a->members) + first, first, ints(a->first)[query + 1] - first, head * dim,
                        dim};
}

/* A vector of member j's key, if `col` is the head's; or of its value, if that is a query's width further. */
INLINE vec member(const struct run *r, int j, int col, int at)
{
    return load(stretch(r->a->table, r->members[j], col, r->dim), at) +
           load(stretch(r->a->places, j, col, r->dim), at);
}

/* The members' rows lie anywhere, so each starts one of the next run's on its way. */
INLINE void fetch_ahead(const struct run *r, struct mat table, int j, int col)
{
    int ahead = MIN(r->first + r->count + j, r->a->members.cols - 1);
    fetch(stretch(table, ints(r->a->members)[ahead], col, r->dim));
}

INLINE vec member_products(const struct run *r, int j, int col, struct row x)
{
    vec sum = {0};
    fetch_ahead(r, r->a->table, j, col);
    UNROLLED_4
    for (int i = 0; i < r->dim; i += LANES)
        sum += load(x, i) * member(r, j, col, i);
    return sum;
}

/* dots[j] = x . member j, in whole vectors that end in zeros. */
INLINE void dot_members(vec *dots, const struct run *r, int col, struct row x)
{
    for (int first = 0; first < r->count; first += LANES) {
        vec parts[LANES];
        UNROLLED
        for (int j = 0; j < LANES; j++)
            parts[j] = first + j < r->count ? member_products(r, first + j, col, x) : splat(0);
        dots[first / LANES] = sum_each(parts);
    }
}

INLINE void mix_members(struct row out, const struct run *r, int col, const float *weights)
{
    enum { SUMS = 4 }; /* which hide an addition's latency */
    for (int start = 0; start < r->dim; start += SUMS * LANES) {
        vec sums[SUMS] = {0};
        int vecs = MIN(SUMS, CEIL_DIV(r->dim - start, LANES));
        for (int j = 0; j < r->count; j++) {
            fetch_ahead(r, r->a->table, j, col);
            UNROLLED_4
            for (int i = 0; i < vecs; i++)
                sums[i] += weights[j] * member(r, j, col, start + i * LANES);
        }
        UNROLLED_4
        for (int i = 0; i < vecs; i++)
            store(out, start + i * LANES, sums[i]);
    }
}

INLINE void attend(struct mat out, struct segment_attention a, int query, int head, int dim)
{
    struct run r = run_of(&a, query, head, dim);
    vec scores[MAX_SEGMENT / LANES], top = splat(-INFINITY), sum = {0};
    int vecs = CEIL_DIV(r.count, LANES);
    dot_members(scores, &r, r.col, stretch(a.q, query, r.col, dim));
    for (int i = 0; i < vecs; i++) {
        scores[i] = choose(first_lanes(r.count - i * LANES), scores[i] / sqrtf(dim), splat(-INFINITY));
        top = larger(top, scores[i]);
    }
    top = splat(lane_max(top));
    for (int i = 0; i < vecs; i++)
        sum += scores[i] = exponential(scores[i] - top);
    sum = splat(1 / lane_sum(sum));
    for (int i = 0; i < vecs; i++)
        scores[i] *= sum;
    memcpy(floats(a.shares, head) + r.first, scores, r.count * sizeof(float));
    mix_members(row_part(out, query, r.col, dim), &r, a.q.cols + r.col, (float *)scores);
}

struct gradients {
    struct mat dq, dtable, dplaces, dscores, dout;
};

INLINE void query_backward(struct gradients g, struct segment_attention a, int query, int head, int dim)
{
    struct run r = run_of(&a, query, head, dim);
    struct row shares = stretch(a.shares, head, r.first, r.count),
               dscores = stretch(g.dscores, head, r.first, r.count);
    vec dshares[MAX_SEGMENT / LANES], mean = {0};
    dot_members(dshares, &r, a.q.cols + r.col, stretch(g.dout, query, r.col, dim));
    for (int i = 0; i < r.count; i += LANES)
        mean += load(shares, i) * dshares[i / LANES];
    mean = splat(lane_sum(mean));
    for (int i = 0; i < r.count; i += LANES)
        store(dscores, i, (dshares[i / LANES] - mean) * load(shares, i) * (1 / sqrtf(dim)));
    mix_members(row_part(g.dq, query, r.col, dim), &r, r.col, (float *)dscores.data);
}

/* The table's columns are in strips: each head's of the keys, and then each head's of the values. */
INLINE void strip_backward(struct gradients g, struct segment_attention a, int query, int strip, int dim)
{
    bool of_keys = strip < a.shares.rows;
    int head = of_keys ? strip : strip - a.shares.rows;
    struct run r = run_of(&a, query, head, dim);
    const float *weights = floats(of_keys ? g.dscores : a.shares, head) + r.first;
    struct row x = stretch(of_keys ? a.q : g.dout, query, r.col, dim);
    for (int j = 0; j < r.count; j++) {
        struct row row = stretch(g.dtable, r.members[j], strip * dim, dim),
                   place = stretch(g.dplaces, j, strip * dim, dim);
        fetch_ahead(&r, g.dtable, j, strip * dim);
        vec weight = splat(weights[j]);
        UNROLLED_4
        for (int i = 0; i < dim; i += LANES) {
            vec part = weight * load(x, i);
            store(row, i, load(row, i) + part);
            store(place, i, load(place, i) + part);
        }
    }
}

/* The usual sizes of a head get loops of their own. */
#define WITH_HEAD_DIM(dim, function, ...)     \
    ((dim) == 32  ? function(__VA_ARGS__, 32) \
     : (dim) == 8 ? function(__VA_ARGS__, 8)  \
                  : function(__VA_ARGS__, dim))

static int threads_for_runs(const struct backend *be, const struct segment_attention *a)
{
    int members = ints(a->first)[a->q.rows] - ints(a->first)[0];
    return threads_for(be, mat_rows(a->q, 0, members));
}

void KERNEL(segment_attention)(struct backend *be, struct mat out, const struct segment_attention *a)
{
    int heads = a->shares.rows, dim = a->q.cols / heads;
#pragma omp parallel for num_threads(threads_for_runs(be, a))
    for (int query = 0; query < a->q.rows; query++)
        for (int head = 0; head < heads; head++)
            WITH_HEAD_DIM(dim, attend, out, *a, query, head);
}

/* Any query may add to any row of the table, so for that the threads divide its columns. */
void KERNEL(segment_attention_backward)(struct backend *be, struct mat dq, struct mat dtable,
                                        struct mat dplaces, struct mat scratch, struct mat dout,
                                        const struct segment_attention *a)
{
    const struct gradients g = {dq, dtable, dplaces, scratch, dout};
    int heads = a->shares.rows, dim = a->q.cols / heads;
#pragma omp parallel num_threads(threads_for_runs(be, a))
    {
#pragma omp for
        for (int query = 0; query < a->q.rows; query++)
            for (int head = 0; head < heads; head++)
                WITH_HEAD_DIM(dim, query_backward, g, *a, query, head);
        int threads = omp_get_num_threads(), own = omp_get_thread_num();
        for (int query = 0; query < a->q.rows; query++)
            for (int strip = 2 * heads * own / threads; strip < 2 * heads * (own + 1) / threads; strip++)
                WITH_HEAD_DIM(dim, strip_backward, g, *a, query, strip);
    }
}
