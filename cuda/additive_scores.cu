/* additive_scores: out[first[i] + p] = weight relu(left[i] + right[p]) + bias. There are N segments, E pairs,
 * H hidden units and K scores. The kernels are plain, untuned loops that recompute the hidden layer. Each
 * gradient has its own kernel, with a thread for each element. */
#include "kernel.cuh"
#include "partial_sums.h"

inline namespace chesspipe
{

/* A struct additive as a kernel argument. */
struct additive_views {
    view left, right, weight, bias;

    additive_views() = default;
    __host__ additive_views(const additive *a)
        : left(a->left), right(a->right), weight(a->weight), bias(a->bias)
    {
    }

    DEVICE float hidden(int segment, int position, int col) const
    {
        float sum = left.f32(segment, col) + right.f32(position, col);
        return sum < 0 ? 0 : sum;
    }

    DEVICE float dhidden(const view &dout, int pair, int segment, int position, int col) const
    {
        float sum = 0;
        for (int k = 0; k < dout.cols; k++)
            sum += dout.f32(pair, k) * weight.f32(k, col);
        return hidden(segment, position, col) > 0 ? sum : 0;
    }
};

/* A thread takes one pair. */
__global__ void additive_kernel(view out, const int *first, additive_views a)
{
    auto [segment, position, inside] = element_span(a.left.rows, a.right.rows);
    for (int k = 0; inside && first[segment] + position < first[segment + 1] && k < out.cols; k++) {
        float sum = a.bias.f32(0, k);
        for (int col = 0; col < a.left.cols; col++)
            sum += a.weight.f32(k, col) * a.hidden(segment, position, col);
        out.f32(first[segment] + position, k) = sum;
    }
}

__global__ void additive_left_kernel(view dleft, view dout, const int *first, additive_views a)
{
    auto [segment, col, inside] = element_span(dleft.rows, dleft.cols);
    if (!inside)
        return;
    float sum = 0;
    for (int pair = first[segment]; pair < first[segment + 1]; pair++)
        sum += a.dhidden(dout, pair, segment, pair - first[segment], col);
    dleft.f32(segment, col) = sum;
}

__global__ void additive_right_kernel(view dright, view dout, const int *first, additive_views a)
{
    auto [position, col, inside] = element_span(dright.rows, dright.cols);
    if (!inside)
        return;
    float sum = 0;
    for (int segment = 0; segment < a.left.rows; segment++)
        if (first[segment] + position < first[segment + 1])
            sum += a.dhidden(dout, first[segment] + position, segment, position, col);
    dright.f32(position, col) = sum;
}

/* A thread takes one element of one partial sum of dweight, or with `of_bias`, of dbias. */
__global__ void additive_weight_kernel(view copies, int partitions, int of_bias, view dout, const int *first,
                                       additive_views a)
{
    auto [row, col, inside] = element_span(copies.rows, copies.cols);
    if (!inside)
        return;
    int rows = copies.rows / partitions, k = of_bias ? col : row % rows;
    float sum = 0;
    for (int segment = row / rows; segment < a.left.rows; segment += partitions)
        for (int pair = first[segment]; pair < first[segment + 1]; pair++)
            sum += dout.f32(pair, k) * (of_bias ? 1 : a.hidden(segment, pair - first[segment], col));
    copies.f32(row, col) += sum;
}

} // namespace chesspipe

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
        partial_sums s = partial_sums_begin(be, of_bias ? d->bias : d->weight, MIN(a->left.rows, 1024));
        launch(be, "additive scores backward: weights", additive_weight_kernel,
               element_grid(s.copies.rows, s.copies.cols), s.copies, s.count, of_bias, dout, ints(first), a);
        partial_sums_finish(be, s);
    }
}
