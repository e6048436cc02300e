/* Attention in which each of N queries sees its own segment of members. There are E members in all, and H
 * heads of D elements. A segment is short, so its scores fit on the stack and the softmax is the plain one. A
 * member's key and value are summed from `table` and `positions` whenever they are read.
 *
 * In the functions below, `col` picks keys or values. It is the head's first column for keys, and H*D more
 * for values. */
#include "compute/kernels/kernels.h"

/* One head of one query, with its segment. Members are numbered from 0 within the segment. */
struct segment {
    const struct segment_attention *a;
    const int *members;
    int first, count, col, dim;
};

INLINE struct segment segment_of(const struct segment_attention *a, int query, int head, int dim)
{
    int first = ints(a->first)[query];
    return (struct segment){
        a, ints(a->members) + first, first, ints(a->first)[query + 1] - first, head * dim, dim};
}

/* One vector of member j's key or value. */
INLINE vec member(const struct segment *seg, int j, int col, int at)
{
    return load(f32_part(seg->a->table, seg->members[j], col, seg->dim), at) +
           load(f32_part(seg->a->positions, j, col, seg->dim), at);
}

/* Members' rows are scattered over the table, so each access prefetches member j of the next segment. */
INLINE void prefetch_member(const struct segment *seg, struct mat table, int j, int col)
{
    int ahead = MIN(seg->first + seg->count + j, seg->a->members.cols - 1);
    prefetch_row(f32_part(table, ints(seg->a->members)[ahead], col, seg->dim));
}

INLINE vec member_products(const struct segment *seg, int j, int col, struct row x)
{
    vec sum = {0};
    prefetch_member(seg, seg->a->table, j, col);
    UNROLLED_4
    for (int i = 0; i < seg->dim; i += LANES)
        sum += load(x, i) * member(seg, j, col, i);
    return sum;
}

/* The dot product of x with each member's key or value, one to a lane, zero-padded to whole vectors. */
INLINE void dot_members(vec *dots, const struct segment *seg, int col, struct row x)
{
    for (int first = 0; first < seg->count; first += LANES) {
        vec parts[LANES];
        UNROLLED
        for (int j = 0; j < LANES; j++)
            parts[j] = first + j < seg->count ? member_products(seg, first + j, col, x) : splat(0);
        dots[first / LANES] = lane_sums(parts);
    }
}

/* out = the sum over j of weights[j] * member j's key or value. */
INLINE void weighted_sum(struct row out, const struct segment *seg, int col, const float *weights)
{
    enum { SUMS = 4 }; /* independent sums hide the latency of an addition */
    for (int start = 0; start < seg->dim; start += SUMS * LANES) {
        vec sums[SUMS] = {0};
        int vecs = MIN(SUMS, CEIL_DIV(seg->dim - start, LANES));
        for (int j = 0; j < seg->count; j++) {
            prefetch_member(seg, seg->a->table, j, col);
            UNROLLED_4
            for (int i = 0; i < vecs; i++)
                sums[i] += weights[j] * member(seg, j, col, start + i * LANES);
        }
        UNROLLED_4
        for (int i = 0; i < vecs; i++)
            store(out, start + i * LANES, sums[i]);
    }
}

INLINE void attend(struct mat out, struct segment_attention a, int query, int head, int dim)
{
    struct segment seg = segment_of(&a, query, head, dim);
    vec scores[MAX_SEGMENT / LANES], max_score = splat(-INFINITY), sum = {0};
    int vecs = CEIL_DIV(seg.count, LANES);
    dot_members(scores, &seg, seg.col, f32_part(a.q, query, seg.col, dim));
    for (int i = 0; i < vecs; i++) {
        scores[i] = vec_select(first_lanes(seg.count - i * LANES), scores[i] / sqrtf(dim), splat(-INFINITY));
        max_score = vec_max(max_score, scores[i]);
    }
    max_score = splat(lane_max(max_score));
    for (int i = 0; i < vecs; i++)
        sum += scores[i] = vec_exp(scores[i] - max_score);
    sum = splat(1 / lane_sum(sum));
    for (int i = 0; i < vecs; i++)
        scores[i] *= sum;
    memcpy(floats(a.probs, head) + seg.first, scores, seg.count * sizeof(float));
    weighted_sum(row_part(out, query, seg.col, dim), &seg, a.q.cols + seg.col, (float *)scores);
}

struct gradients {
    struct mat dq, dtable, dpositions, dscores, dout;
};

/* The first backward pass: overwrites one head of one query's dscores and dq. */
INLINE void query_backward(struct gradients g, struct segment_attention a, int query, int head, int dim)
{
    struct segment seg = segment_of(&a, query, head, dim);
    struct row probs = f32_part(a.probs, head, seg.first, seg.count),
               dscores = f32_part(g.dscores, head, seg.first, seg.count);
    vec dprobs[MAX_SEGMENT / LANES], mean = {0};
    dot_members(dprobs, &seg, a.q.cols + seg.col, f32_part(g.dout, query, seg.col, dim));
    for (int i = 0; i < seg.count; i += LANES)
        mean += load(probs, i) * dprobs[i / LANES];
    mean = splat(lane_sum(mean));
    for (int i = 0; i < seg.count; i += LANES)
        store(dscores, i, (dprobs[i / LANES] - mean) * load(probs, i) * (1 / sqrtf(dim)));
    weighted_sum(row_part(g.dq, query, seg.col, dim), &seg, seg.col, (float *)dscores.data);
}

/* The second backward pass: adds one query's terms to one strip of dtable and dpositions. A strip is D
 * columns. The first H strips are the heads' keys, and the other H are their values. */
INLINE void strip_backward(struct gradients g, struct segment_attention a, int query, int strip, int dim)
{
    bool of_keys = strip < a.probs.rows;
    int head = of_keys ? strip : strip - a.probs.rows;
    struct segment seg = segment_of(&a, query, head, dim);
    const float *weights = floats(of_keys ? g.dscores : a.probs, head) + seg.first;
    struct row x = f32_part(of_keys ? a.q : g.dout, query, seg.col, dim);
    for (int j = 0; j < seg.count; j++) {
        struct row row = f32_part(g.dtable, seg.members[j], strip * dim, dim),
                   position = f32_part(g.dpositions, j, strip * dim, dim);
        prefetch_member(&seg, g.dtable, j, strip * dim);
        vec weight = splat(weights[j]);
        UNROLLED_4
        for (int i = 0; i < dim; i += LANES) {
            vec part = weight * load(x, i);
            store(row, i, load(row, i) + part);
            store(position, i, load(position, i) + part);
        }
    }
}

/* Specialises a function for the common head sizes. */
#define WITH_HEAD_DIM(dim, function, ...)     \
    ((dim) == 32  ? function(__VA_ARGS__, 32) \
     : (dim) == 8 ? function(__VA_ARGS__, 8)  \
                  : function(__VA_ARGS__, dim))

static int threads_for_segments(const struct backend *be, const struct segment_attention *a)
{
    int members = ints(a->first)[a->q.rows] - ints(a->first)[0];
    return threads_for(be, mat_rows(a->q, 0, members));
}

void KERNEL(segment_attention)(struct backend *be, struct mat out, const struct segment_attention *a)
{
    int heads = a->probs.rows, dim = a->q.cols / heads;
#pragma omp parallel for num_threads(threads_for_segments(be, a))
    for (int query = 0; query < a->q.rows; query++)
        for (int head = 0; head < heads; head++)
            WITH_HEAD_DIM(dim, attend, out, *a, query, head);
}

/* Any query may add to any row of dtable, so in the second pass the threads divide the strips, not the
 * queries. */
void KERNEL(segment_attention_backward)(struct backend *be, struct mat dq, struct mat dtable,
                                        struct mat dpositions, struct mat scratch, struct mat dout,
                                        const struct segment_attention *a)
{
    const struct gradients g = {dq, dtable, dpositions, scratch, dout};
    int heads = a->probs.rows, dim = a->q.cols / heads;
#pragma omp parallel num_threads(threads_for_segments(be, a))
    {
#pragma omp for
        for (int query = 0; query < a->q.rows; query++)
            for (int head = 0; head < heads; head++)
                WITH_HEAD_DIM(dim, query_backward, g, *a, query, head);
        int threads = omp_get_num_threads(), thread = omp_get_thread_num();
        for (int query = 0; query < a->q.rows; query++)
            for (int strip = 2 * heads * thread / threads; strip < 2 * heads * (thread + 1) / threads;
                 strip++)
                WITH_HEAD_DIM(dim, strip_backward, g, *a, query, strip);
    }
}
