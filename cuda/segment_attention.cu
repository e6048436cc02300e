/* Attention over runs of rows, and additive scores. */
#include "kernel.cuh"
#include "partial_sums.h"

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

/* A thread for each element of a matrix. */
static grid element_grid(int rows, int cols)
{
    return {(int)CEIL_DIV((long)rows * cols, FLAT_THREADS), 1, FLAT_THREADS, 0};
}

DEVICE thread_span element_spot(int rows, int cols)
{
    long index = (long)blockIdx.x * FLAT_THREADS + threadIdx.x;
    return {(int)(index / cols), (int)(index % cols), index / cols < rows};
}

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

struct additive_views {
    view left, right, weight, bias;

    additive_views() = default;
    __host__ additive_views(const additive *a)
        : left(a->left), right(a->right), weight(a->weight), bias(a->bias)
    {
    }

    DEVICE float hidden(int run, int place, int col) const
    {
        float sum = left.f32(run, col) + right.f32(place, col);
        return sum < 0 ? 0 : sum;
    }

    DEVICE float dhidden(const view &dout, int pair, int run, int place, int col) const
    {
        float sum = 0;
        for (int k = 0; k < dout.cols; k++)
            sum += dout.f32(pair, k) * weight.f32(k, col);
        return hidden(run, place, col) > 0 ? sum : 0;
    }
};

__global__ void additive_kernel(view out, const int *first, additive_views a)
{
    auto [run, place, inside] = element_spot(a.left.rows, a.right.rows);
    for (int k = 0; inside && first[run] + place < first[run + 1] && k < out.cols; k++) {
        float sum = a.bias.f32(0, k);
        for (int col = 0; col < a.left.cols; col++)
            sum += a.weight.f32(k, col) * a.hidden(run, place, col);
        out.f32(first[run] + place, k) = sum;
    }
}

__global__ void additive_left_kernel(view dleft, view dout, const int *first, additive_views a)
{
    auto [run, col, inside] = element_spot(dleft.rows, dleft.cols);
    if (!inside)
        return;
    float sum = 0;
    for (int pair = first[run]; pair < first[run + 1]; pair++)
        sum += a.dhidden(dout, pair, run, pair - first[run], col);
    dleft.f32(run, col) = sum;
}

__global__ void additive_right_kernel(view dright, view dout, const int *first, additive_views a)
{
    auto [place, col, inside] = element_spot(dright.rows, dright.cols);
    if (!inside)
        return;
    float sum = 0;
    for (int run = 0; run < a.left.rows; run++)
        if (first[run] + place < first[run + 1])
            sum += a.dhidden(dout, first[run] + place, run, place, col);
    dright.f32(place, col) = sum;
}

/* A thread has an element of one share's copy of the weight's gradient; or if `of_bias`, of the bias's. */
__global__ void additive_weight_kernel(view copies, int shares, int of_bias, view dout, const int *first,
                                       additive_views a)
{
    auto [row, col, inside] = element_spot(copies.rows, copies.cols);
    if (!inside)
        return;
    int rows = copies.rows / shares, k = of_bias ? col : row % rows;
    float sum = 0;
    for (int run = row / rows; run < a.left.rows; run += shares)
        for (int pair = first[run]; pair < first[run + 1]; pair++)
            sum += dout.f32(pair, k) * (of_bias ? 1 : a.hidden(run, pair - first[run], col));
    copies.f32(row, col) += sum;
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

void cuda_additive_scores(backend *be, mat out, mat first, const additive *a)
{
    launch(be, "additive scores", additive_kernel, element_grid(a->left.rows, a->right.rows), out,
           ints(first), a);
}

void cuda_additive_scores_backward(backend *be, const additive *d, mat dout, mat first, const additive *a)
{
    launch(be, "additive scores backward: left", additive_left_kernel,
           element_grid(d->left.rows, d->left.cols), d->left, dout, ints(first), a);
    launch(be, "additive scores backward: right", additive_right_kernel,
           element_grid(d->right.rows, d->right.cols), d->right, dout, ints(first), a);
    for (int of_bias = 0; of_bias < 2; of_bias++) {
        shares s = open_shares(be, of_bias ? d->bias : d->weight, MIN(a->left.rows, 1024));
        launch(be, "additive scores backward: weights", additive_weight_kernel,
               element_grid(s.copies.rows, s.copies.cols), s.copies, s.count, of_bias, dout, ints(first), a);
        close_shares(be, s);
    }
}
