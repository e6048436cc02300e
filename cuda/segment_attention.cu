/* Attention in which each of N queries sees its own segment of members. There are E members in all, and H
 * heads of D elements. The kernels are plain, untuned loops. Their callers do not pad, so these launches are
 * seldom replayed as a CUDA graph. */
#include "kernel.cuh"

inline namespace chesspipe
{

/* A struct segment_attention as a kernel argument. */
struct segment_args {
    const int *first, *members;
    view q, table, positions, probs;

    segment_args() = default;
    __host__ segment_args(const segment_attention *a)
        : first(ints(a->first)), members(ints(a->members)), q(a->q), table(a->table), positions(a->positions),
          probs(a->probs)
    {
    }

    DEVICE int head_dim() const
    {
        return q.cols / probs.rows;
    }

    /* One element of member j's row, which is its key followed by its value. j must be in the query's
     * segment. */
    DEVICE float member(int query, int j, int col) const
    {
        return table.f32(members[j], col) + positions.f32(j - first[query], col);
    }

    /* The dot product of one head of x[query] with member j's key (offset 0) or value (offset H*D). */
    DEVICE float dot(const view &x, int query, int head, int j, int offset) const
    {
        float sum = 0;
        for (int col = head * head_dim(); col < (head + 1) * head_dim(); col++)
            sum += x.f32(query, col) * member(query, j, offset + col);
        return sum;
    }
};

/* The softmax. A thread takes one head of one query. */
__global__ void segment_probs_kernel(segment_args seg)
{
    auto [query, head, inside] = element_span(seg.q.rows, seg.probs.rows);
    if (!inside)
        return;
    float max_score = -INFINITY, sum = 0, scale = 1 / sqrtf((float)seg.head_dim());
    for (int j = seg.first[query]; j < seg.first[query + 1]; j++)
        max_score = fmaxf(max_score, seg.probs.f32(head, j) = seg.dot(seg.q, query, head, j, 0) * scale);
    for (int j = seg.first[query]; j < seg.first[query + 1]; j++)
        sum += seg.probs.f32(head, j) = expf(seg.probs.f32(head, j) - max_score);
    for (int j = seg.first[query]; j < seg.first[query + 1]; j++)
        seg.probs.f32(head, j) /= sum;
}

/* The softmax's backward pass. A thread takes one head of one query. */
__global__ void segment_scores_backward_kernel(view dscores, view dout, segment_args seg)
{
    auto [query, head, inside] = element_span(seg.q.rows, seg.probs.rows);
    if (!inside)
        return;
    float mean = 0, scale = 1 / sqrtf((float)seg.head_dim());
    for (int j = seg.first[query]; j < seg.first[query + 1]; j++)
        mean += seg.probs.f32(head, j) * (dscores.f32(head, j) = seg.dot(dout, query, head, j, seg.q.cols));
    for (int j = seg.first[query]; j < seg.first[query + 1]; j++)
        dscores.f32(head, j) = (dscores.f32(head, j) - mean) * seg.probs.f32(head, j) * scale;
}

/* A weighted sum of each segment's values (for out) or keys (for dq). A thread takes one element of the
 * result. */
__global__ void segment_sum_kernel(view out, view weights, int offset, segment_args seg)
{
    auto [query, col, inside] = element_span(out.rows, out.cols);
    if (!inside)
        return;
    float sum = 0;
    for (int j = seg.first[query]; j < seg.first[query + 1]; j++)
        sum += weights.f32(col / seg.head_dim(), j) * seg.member(query, j, offset + col);
    store(out, query, col, 1, pack{{sum}});
}

/* Adds to dtable and dpositions. A thread owns one column of the rows that have one residue modulo `classes`.
 * It loops over all the members and adds only to its own rows, so no atomics are needed. */
__global__ void segment_members_backward_kernel(view dtable, view dpositions, view dscores, view dout,
                                                int classes, segment_args seg)
{
    auto [residue, col, inside] = element_span(classes, dtable.cols);
    bool of_key = col < seg.q.cols;
    int within = col % seg.q.cols, head = within / seg.head_dim();
    for (int query = 0; inside && query < seg.q.rows; query++) {
        float x = of_key ? seg.q.f32(query, within) : dout.f32(query, within);
        for (int j = seg.first[query], position = 0; j < seg.first[query + 1]; j++, position++) {
            float part = x * (of_key ? dscores.f32(head, j) : seg.probs.f32(head, j));
            if (seg.members[j] % classes == residue)
                dtable.f32(seg.members[j], col) += part;
            if (position % classes == residue)
                dpositions.f32(position, col) += part;
        }
    }
}

} // namespace chesspipe

void cuda_segment_attention(backend *be, mat out, const segment_attention *a)
{
    launch(be, "run attention: shares", segment_probs_kernel, element_grid(out.rows, a->probs.rows), a);
    launch(be, "run attention: mix", segment_sum_kernel, element_grid(out.rows, out.cols), out, a->probs,
           out.cols, a);
}

void cuda_segment_attention_backward(backend *be, mat dq, mat dtable, mat dpositions, mat scratch, mat dout,
                                     const segment_attention *a)
{
    int classes = MIN(dq.rows, 32);
    launch(be, "run attention backward: scores", segment_scores_backward_kernel,
           element_grid(dq.rows, a->probs.rows), scratch, dout, a);
    launch(be, "run attention: mix", segment_sum_kernel, element_grid(dq.rows, dq.cols), dq, scratch, 0, a);
    launch(be, "run attention backward: members", segment_members_backward_kernel,
           element_grid(classes, dtable.cols), dtable, dpositions, scratch, dout, classes, a);
}
