/* Attention over runs of rows, and additive scores. */
#include "kernel.cuh"

inline namespace chesspipe
{

struct runs {
    const int *first, *members;
    view q, table, places, shares;

    runs() = default;
    __host__ runs(const segment_attention *a)
        : first(ints(a->first)), members(ints(a->members)), q(a->q), table(a->table), places(a->places),
          shares(a->shares)
    {
    }

    DEVICE int head_dim() const
    {
        return q.cols / shares.rows;
    }

    /* An element of the key and value of member j, which is in that query's run. */
    DEVICE float member(int query, int j, int col) const
    {
        return table.f32(members[j], col) + places.f32(j - first[query], col);
    }

    /* A head of x's row, times the member's key; or with an offset of a query's width, its value. */
    DEVICE float dot(const view &x, int query, int head, int j, int offset) const
    {
        float sum = 0;
        for (int col = head * head_dim(); col < (head + 1) * head_dim(); col++)
            sum += x.f32(query, col) * member(query, j, offset + col);
        return sum;
    }
};

__global__ void run_shares_kernel(runs r)
{
    auto [query, head, inside] = element_spot(r.q.rows, r.shares.rows);
    if (!inside)
        return;
    float top = -INFINITY, sum = 0, scale = 1 / sqrtf((float)r.head_dim());
    for (int j = r.first[query]; j < r.first[query + 1]; j++)
        top = fmaxf(top, r.shares.f32(head, j) = r.dot(r.q, query, head, j, 0) * scale);
    for (int j = r.first[query]; j < r.first[query + 1]; j++)
        sum += r.shares.f32(head, j) = expf(r.shares.f32(head, j) - top);
    for (int j = r.first[query]; j < r.first[query + 1]; j++)
        r.shares.f32(head, j) /= sum;
}

__global__ void run_scores_backward_kernel(view dscores, view dout, runs r)
{
    auto [query, head, inside] = element_spot(r.q.rows, r.shares.rows);
    if (!inside)
        return;
    float mean = 0, scale = 1 / sqrtf((float)r.head_dim());
    for (int j = r.first[query]; j < r.first[query + 1]; j++)
        mean += r.shares.f32(head, j) * (dscores.f32(head, j) = r.dot(dout, query, head, j, r.q.cols));
    for (int j = r.first[query]; j < r.first[query + 1]; j++)
        dscores.f32(head, j) = (dscores.f32(head, j) - mean) * r.shares.f32(head, j) * scale;
}

__global__ void run_mix_kernel(view out, view weights, int offset, runs r)
{
    auto [query, col, inside] = element_spot(out.rows, out.cols);
    if (!inside)
        return;
    float sum = 0;
    for (int j = r.first[query]; j < r.first[query + 1]; j++)
        sum += weights.f32(col / r.head_dim(), j) * r.member(query, j, offset + col);
    store(out, query, col, 1, pack{{sum}});
}

/* A thread has one column, of every so many rows of the table and of the places, and walks all the members.
 */
__global__ void run_members_backward_kernel(view dtable, view dplaces, view dscores, view dout, int classes,
                                            runs r)
{
    auto [own, col, inside] = element_spot(classes, dtable.cols);
    bool of_key = col < r.q.cols;
    int within = col % r.q.cols, head = within / r.head_dim();
    for (int query = 0; inside && query < r.q.rows; query++) {
        float x = of_key ? r.q.f32(query, within) : dout.f32(query, within);
        for (int j = r.first[query], place = 0; j < r.first[query + 1]; j++, place++) {
            float part = x * (of_key ? dscores.f32(head, j) : r.shares.f32(head, j));
            if (r.members[j] % classes == own)
                dtable.f32(r.members[j], col) += part;
            if (place % classes == own)
                dplaces.f32(place, col) += part;
        }
    }
}

} // namespace chesspipe

void cuda_segment_attention(backend *be, mat out, const segment_attention *a)
{
    launch(be, "run attention: shares", run_shares_kernel, element_grid(out.rows, a->shares.rows), a);
    launch(be, "run attention: mix", run_mix_kernel, element_grid(out.rows, out.cols), out, a->shares,
           out.cols, a);
}

void cuda_segment_attention_backward(backend *be, mat dq, mat dtable, mat dplaces, mat scratch, mat dout,
                                     const segment_attention *a)
{
    int classes = MIN(dq.rows, 32);
    launch(be, "run attention backward: scores", run_scores_backward_kernel,
           element_grid(dq.rows, a->shares.rows), scratch, dout, a);
    launch(be, "run attention: mix", run_mix_kernel, element_grid(dq.rows, dq.cols), dq, scratch, 0, a);
    launch(be, "run attention backward: members", run_members_backward_kernel,
           element_grid(classes, dtable.cols), dtable, dplaces, scratch, dout, classes, a);
}
