/* Additive scores. */
#include "kernel.cuh"
#include "partial_sums.h"

inline namespace chesspipe
{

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
