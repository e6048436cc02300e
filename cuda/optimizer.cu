/* The gradient's norm, and the update. */
#include "compute/formulas.h"
#include "kernel.cuh"

inline namespace chesspipe
{

/* A fixed number of shares, summed in a second launch, needs no atomics. */
constexpr int SHARES = 512;

__global__ void __launch_bounds__(ROW_THREADS) squares_kernel(double *shares, view x)
{
    float sum = 0;
    long step = (long)gridDim.x * blockDim.x * PACK;
    for (long col = ((long)blockIdx.x * blockDim.x + threadIdx.x) * PACK; col < x.cols; col += step) {
        pack p = load(x, 0, (int)col, x.cols - (int)col);
        sum += dot(p, p);
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0)
        shares[blockIdx.x] = sum;
}

__global__ void __launch_bounds__(ROW_THREADS) total_kernel(float *sum, const double *shares, int count)
{
    double total = block_sum((int)threadIdx.x < count ? shares[threadIdx.x] : 0);
    if (threadIdx.x == 0)
        *sum = (float)total;
}

/* Clips, updates and zeroes in one pass. */
__global__ void adamw_kernel(view value, view m, view v, view gradient, const float *squares, struct adamw s)
{
    auto [row, col, count] = flat_spot(1, value.cols);
    if (!count)
        return;
    float keep = 1 - s.rate * s.decay, size = s.rate / s.correction1, unbias = 1 / sqrtf(s.correction2);
    float clip = clip_factor(*squares, s.max_norm);
    pack x = load(value, row, col, count), g = load(gradient, row, col, count);
    pack mean = load(m, row, col, count), square = load(v, row, col, count);
    EACH (i) {
        g[i] *= clip;
        mean[i] = s.beta1 * mean[i] + (1 - s.beta1) * g[i];
        square[i] = s.beta2 * square[i] + (1 - s.beta2) * g[i] * g[i];
        x[i] = keep * x[i] - size * mean[i] / (sqrtf(square[i]) * unbias + s.epsilon);
    }
    store(value, row, col, count, x);
    store(m, row, col, count, mean);
    store(v, row, col, count, square);
    store(gradient, row, col, count, pack{});
}

__global__ void blend_kernel(view out, view x, const float *squares, float keep, float factor, float max_norm)
{
    auto [row, col, count] = flat_spot(1, out.cols);
    if (!count)
        return;
    float scale = factor * (squares ? clip_factor(*squares, max_norm) : 1);
    pack sum = load(out, row, col, count), term = load(x, row, col, count);
    EACH (i)
        sum[i] = keep * sum[i] + scale * term[i];
    store(out, row, col, count, sum);
}

} // namespace chesspipe

void cuda_sum_squares(backend *be, mat sum, mat x)
{
    auto *shares = (double *)gpu_of(be)->scratch();
    int count = (int)MIN(CEIL_DIV((long)x.cols, ROW_THREADS * PACK), SHARES);
    launch(be, "sum of squares", squares_kernel, row_grid(count, ROW_THREADS * PACK), shares, x);
    launch(be, "sum of squares, total", total_kernel, row_grid(1, SHARES * PACK), (float *)sum.data, shares,
           count);
}

/* Its numbers differ at every step, so it stays out of the queues on either side, which do repeat. */
void cuda_adamw(backend *be, mat value, mat m, mat v, mat gradient, mat squares, const struct adamw *step)
{
    flush(gpu_of(be));
    launch(be, "adamw", adamw_kernel, flat_grid(value), value, m, v, gradient, (float *)squares.data, *step);
    flush(gpu_of(be));
}

void cuda_blend(backend *be, mat out, mat x, mat squares, const struct blend *b)
{
    if (b->varies)
        flush(gpu_of(be));
    launch(be, "blend", blend_kernel, flat_grid(out), out, x, (float *)squares.data, b->keep, b->scale,
           b->max_norm);
    if (b->varies)
        flush(gpu_of(be));
}
