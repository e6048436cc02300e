/* The scores of every pair of rows in a group. A group is small enough to stay in the cache. */
#include "kernel.cuh"

inline namespace chesspipe
{

/* A thread scores one row of x against a pack of rows of y. */
__global__ void pairs_kernel(view out, view x, view y, int period, float scale)
{
    auto [group, pair, count] = flat_spot(out.rows, out.cols);
    if (!count)
        return;
    int x_row = group * period + pair / period, y_row = group * period + pair % period;
    pack scores = {};
    for (int col = 0; col < x.cols; col += PACK) {
        pack own = load(x, x_row, col, x.cols - col);
        EACH (i)
            scores[i] += scale * dot(own, load(y, y_row + i, col, x.cols - col));
    }
    store(out, group, pair, count, scores);
}

/* One side's gradient. Its row i and the other side's row j have the score i * own_step + j * other_step. */
__global__ void pairs_backward_kernel(view down, view dout, view other, int period, int own_step,
                                      int other_step, float scale)
{
    auto [row, col, count] = flat_spot(down.rows, down.cols);
    if (!count)
        return;
    int group = row / period, first = row % period * own_step;
    pack sum = {};
    for (int j = 0; j < period; j++)
        add(sum, scale * load(dout, group, first + j * other_step, 1)[0],
            load(other, group * period + j, col, count));
    store(down, row, col, count, sum);
}

} // namespace chesspipe

void cuda_pair_scores(backend *be, mat out, mat x, mat y, float scale)
{
    launch(be, "pair scores", pairs_kernel, flat_grid(out), out, x, y, x.rows / MAX(out.rows, 1), scale);
}

void cuda_pair_scores_backward(backend *be, mat dx, mat dy, mat dout, mat x, mat y, float scale)
{
    const char *name = "pair scores backward";
    int period = x.rows / MAX(dout.rows, 1);
    launch(be, name, pairs_backward_kernel, flat_grid(dx), dx, dout, y, period, period, 1, scale);
    launch(be, name, pairs_backward_kernel, flat_grid(dy), dy, dout, x, period, 1, period, scale);
}
