/* pair_scores: a batched x y^T, for B groups of P rows with D elements each. A group is small enough to stay
 * in the cache, so the kernels use no shared memory. */
#include "kernel.cuh"

inline namespace chesspipe
{

/* A thread takes the dot products of one row of x with eight rows of y. */
__global__ void pairs_kernel(view out, view x, view y, int group_size, float scale)
{
    auto [group, pair, count] = flat_span(out.rows, out.cols);
    if (!count)
        return;
    int x_row = group * group_size + pair / group_size, y_row = group * group_size + pair % group_size;
    pack scores = {};
    for (int col = 0; col < x.cols; col += PACK) {
        pack own = load(x, x_row, col, x.cols - col);
        EACH (i)
            scores[i] += scale * dot(own, load(y, y_row + i, col, x.cols - col));
    }
    store(out, group, pair, count, scores);
}

/* The gradient of one operand, x or y. The score of its row i and the other operand's row j is in column i *
 * own_step + j * other_step of dout. */
__global__ void pairs_backward_kernel(view gradient, view dout, view other, int group_size, int own_step,
                                      int other_step, float scale)
{
    auto [row, col, count] = flat_span(gradient.rows, gradient.cols);
    if (!count)
        return;
    int group = row / group_size, first = row % group_size * own_step;
    pack sum = {};
    for (int j = 0; j < group_size; j++)
        add(sum, scale * load(dout, group, first + j * other_step, 1)[0],
            load(other, group * group_size + j, col, count));
    store(gradient, row, col, count, sum);
}

} // namespace chesspipe

void cuda_pair_scores(backend *be, mat out, mat x, mat y, float scale)
{
    launch(be, "pair scores", pairs_kernel, flat_grid(out), out, x, y, x.rows / MAX(out.rows, 1), scale);
}

void cuda_pair_scores_backward(backend *be, mat dx, mat dy, mat dout, mat x, mat y, float scale)
{
    const char *name = "pair scores backward";
    int group_size = x.rows / MAX(dout.rows, 1);
    launch(be, name, pairs_backward_kernel, flat_grid(dx), dx, dout, y, group_size, group_size, 1, scale);
    launch(be, name, pairs_backward_kernel, flat_grid(dy), dy, dout, x, group_size, 1, group_size, scale);
}
