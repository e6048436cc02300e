/* Attention over runs of rows. */
#include "compute/kernels/kernels.h"

/* One head of one query. Its keys and values are reached by a member's place in the run. */
struct run {
    const struct run_attention *a;
    const int *members;
    float *shares;
    int count, col, dim;
};

INLINE struct run run_of(const struct run_attention *a, int query, int head, int dim)
{
    int first = ints(a->first)[query];
    return (struct run){a,
                        ints(a->members) + first,
                        floats(a->shares, head) + first,
                        ints(a->first)[query + 1] - first,
                        head * dim,
                        dim};
}

INLINE struct row stretch(struct mat m, long row, int col, int length)
{
    return (struct row){(char *)(floats(m, row) + col), F32, length};
}

/* A vector of member j's key, if `col` is the head's; or of its value, if that is a query's width further. */
INLINE vec member(const struct run *r, int j, int col, int at)
{
    return load(stretch(r->a->table, r->members[j], col, r->dim), at) +
           load(stretch(r->a->places, j, col, r->dim), at);
}

/* dots[j] = x . member j, in whole vectors that end in zeros. */
INLINE void dot_members(vec *dots, const struct run *r, int col, struct row x)
{
    for (int first = 0; first < r->count; first += LANES) {
        vec parts[LANES] = {0};
        for (int j = first; j < MIN(r->count, first + LANES); j++) {
            vec sum = {0};
            UNROLLED_4
            for (int i = 0; i < r->dim; i += LANES)
                sum += load(x, i) * member(r, j, col, i);
            parts[j - first] = sum;
        }
        dots[first / LANES] = sum_each(parts);
    }
}

/* Two sums hide an addition's latency. */
INLINE void mix_members(struct row out, const struct run *r, int col, const float *weights)
{
    for (int i = 0; i < r->dim; i += 2 * LANES) {
        vec low = {0}, high = {0};
        bool both = i + LANES < r->dim;
        for (int j = 0; j < r->count; j++) {
            low += weights[j] * member(r, j, col, i);
            if (both)
                high += weights[j] * member(r, j, col, i + LANES);
        }
        store(out, i, low);
        if (both)
            store(out, i + LANES, high);
    }
}

INLINE void add_to_members(struct mat dtable, struct mat dplaces, const struct run *r, int col,
                           const float *weights, struct row x)
{
    for (int j = 0; j < r->count; j++) {
        struct row row = stretch(dtable, r->members[j], col, r->dim),
                   place = stretch(dplaces, j, col, r->dim);
        vec weight = splat(weights[j]);
        UNROLLED_4
        for (int i = 0; i < r->dim; i += LANES) {
            vec part = weight * load(x, i);
            store(row, i, load(row, i) + part);
            store(place, i, load(place, i) + part);
        }
    }
}

INLINE void attend(struct mat out, struct run_attention a, int query, int head, int dim)
{
    struct run r = run_of(&a, query, head, dim);
    vec scores[CEIL_DIV(MAX_RUN, LANES)], top = splat(-INFINITY), sum = {0};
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
    memcpy(r.shares, scores, r.count * sizeof(float));
    mix_members(stretch(out, query, r.col, dim), &r, a.q.cols + r.col, r.shares);
}

struct gradients {
    struct mat dq, dtable, dplaces, dout;
};

INLINE void attend_backward(struct gradients g, struct run_attention a, int query, int head, int dim)
{
    struct run r = run_of(&a, query, head, dim);
    struct row dout = stretch(g.dout, query, r.col, dim);
    union {
        vec vecs[CEIL_DIV(MAX_RUN, LANES)];
        float at[MAX_RUN];
    } dscores;
    float mean = 0, scale = 1 / sqrtf(dim);
    dot_members(dscores.vecs, &r, a.q.cols + r.col, dout);
    for (int j = 0; j < r.count; j++)
        mean += r.shares[j] * dscores.at[j];
    for (int j = 0; j < r.count; j++)
        dscores.at[j] = (dscores.at[j] - mean) * r.shares[j] * scale;
    mix_members(stretch(g.dq, query, r.col, dim), &r, r.col, dscores.at);
    add_to_members(g.dtable, g.dplaces, &r, r.col, dscores.at, stretch(a.q, query, r.col, dim));
    add_to_members(g.dtable, g.dplaces, &r, a.q.cols + r.col, r.shares, dout);
}

/* The usual sizes of a head get loops of their own. */
#define WITH_HEAD_DIM(dim, function, ...)     \
    ((dim) == 32  ? function(__VA_ARGS__, 32) \
     : (dim) == 8 ? function(__VA_ARGS__, 8)  \
                  : function(__VA_ARGS__, dim))

static int threads_for_runs(const struct backend *be, const struct run_attention *a)
{
    int members = ints(a->first)[a->q.rows] - ints(a->first)[0];
    return threads_for(be, mat_rows(a->q, 0, members));
}

void KERNEL(run_attention)(struct backend *be, struct mat out, const struct run_attention *a)
{
    int heads = a->shares.rows, dim = a->q.cols / heads;
#pragma omp parallel for num_threads(threads_for_runs(be, a))
    for (int query = 0; query < a->q.rows; query++)
        for (int head = 0; head < heads; head++)
            WITH_HEAD_DIM(dim, attend, out, *a, query, head);
}

/* Any query may add to any row of the table, so the threads divide the heads, and with them the columns. */
void KERNEL(run_attention_backward)(struct backend *be, struct mat dq, struct mat dtable, struct mat dplaces,
                                    struct mat scratch, struct mat dout, const struct run_attention *a)
{
    (void)scratch;
    int heads = a->shares.rows, dim = a->q.cols / heads;
#pragma omp parallel for num_threads(threads_for_runs(be, a))
    for (int head = 0; head < heads; head++)
        for (int query = 0; query < a->q.rows; query++)
            WITH_HEAD_DIM(dim, attend_backward, (struct gradients){dq, dtable, dplaces, dout}, *a, query,
                          head);
}
