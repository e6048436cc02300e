/* RMSNorm and LayerNorm of N rows of C elements, forward and backward. CENTRED selects LayerNorm. A block
 * takes one row, and gets the row's statistics by block reduction. It reads the row several times, since the
 * later reads hit the cache. */
#include "kernel.cuh"
#include "partial_sums.h"

inline namespace chesspipe
{

/* Reads a block's row of x. With CENTRED, the row's mean is subtracted. */
template <bool CENTRED> struct norm_input {
    view x;
    int row;
    float mean = 0;

    DEVICE norm_input(const view &of, int at) : x(of), row(at)
    {
        if (!CENTRED)
            return;
        float sum = 0;
        EACH_PACK (col, x.cols) {
            pack in = load(x, row, col, x.cols - col);
            EACH (i)
                sum += in[i];
        }
        mean = block_sum(sum) / x.cols;
    }

    DEVICE pack from(int col) const
    {
        pack in = load(x, row, col, x.cols - col);
        EACH (i)
            in[i] -= CENTRED && col + i < x.cols ? mean : 0;
        return in;
    }
};

template <bool CENTRED>
__global__ void __launch_bounds__(ROW_THREADS) norm_kernel(view out, view x, view weight, float epsilon)
{
    int row = (int)blockIdx.x;
    norm_input<CENTRED> input(x, row);
    float squares = 0;
    EACH_PACK (col, x.cols) {
        pack in = input.from(col);
        squares += dot(in, in);
    }
    float scale = rsqrtf(block_sum(squares) / x.cols + epsilon);
    EACH_PACK (col, x.cols) {
        int count = x.cols - col;
        pack in = input.from(col), w = load(weight, 0, col, count);
        EACH (i)
            in[i] = in[i] * scale * w[i];
        store(out, row, col, count, in);
    }
}

/* With g = dout * weight and s = 1 / rms(x):  dx = addend + s * (g - x * s^2 * mean(g * x)). With CENTRED, x
 * is centred and mean(g) is also subtracted inside the bracket. A block then loops over several rows, and
 * adds dout * x * s to its own partial sum of dweight. */
template <bool CENTRED>
__global__ void __launch_bounds__(ROW_THREADS)
    norm_backward_kernel(view dx, view dx_cast, view dweights, view addend, view dout, view x, view weight,
                         float epsilon)
{
    int row = (int)blockIdx.x;
    do {
        norm_input<CENTRED> input(x, row);
        float squares = 0, gx_sum = 0, g_sum = 0;
        EACH_PACK (col, x.cols) {
            int count = x.cols - col;
            pack in = input.from(col), d = load(dout, row, col, count), w = load(weight, 0, col, count);
            EACH (i)
                gx_sum += d[i] * w[i] * in[i];
            squares += dot(in, in), g_sum += dot(d, w);
        }
        float scale = rsqrtf(block_sum(squares) / x.cols + epsilon);
        float projection = block_sum(gx_sum) / x.cols * scale * scale;
        float g_mean = CENTRED ? block_sum(g_sum) / x.cols : 0;
        EACH_PACK (col, x.cols) {
            int count = x.cols - col;
            pack in = input.from(col), d = load(dout, row, col, count), w = load(weight, 0, col, count);
            pack sum = addend.data ? load(addend, row, col, count) : pack{};
            EACH (i) {
                sum[i] += scale * (d[i] * w[i] - in[i] * projection - g_mean);
                d[i] *= in[i] * scale;
            }
            store(dx, row, col, count, sum);
            if (dx_cast.data)
                store(dx_cast, row, col, count, sum);
            if (CENTRED)
                add_to(dweights, (int)blockIdx.x, col, count, d);
        }
    } while (CENTRED && (row += (int)gridDim.x) < x.rows);
}

} // namespace chesspipe

void cuda_rmsnorm(backend *be, mat out, mat x, mat weight, float epsilon)
{
    launch(be, "rmsnorm", norm_kernel<false>, row_grid(x.rows, x.cols), out, x, weight, epsilon);
}

void cuda_rmsnorm_backward(backend *be, mat dx, mat dx_cast, mat addend, mat dout, mat x, mat weight,
                           float epsilon)
{
    launch(be, "rmsnorm backward", norm_backward_kernel<false>, row_grid(x.rows, x.cols), dx, dx_cast, mat{},
           addend, dout, x, weight, epsilon);
}

void cuda_layernorm(backend *be, mat out, mat x, mat weight, float epsilon)
{
    launch(be, "layernorm", norm_kernel<true>, row_grid(x.rows, x.cols), out, x, weight, epsilon);
}

void cuda_layernorm_backward(backend *be, mat dx, mat dx_cast, mat dweight, mat addend, mat dout, mat x,
                             mat weight, float epsilon)
{
    partial_sums s = partial_sums_begin(be, dweight, MIN(CEIL_DIV(x.rows, 2), 4096));
    launch(be, "layernorm backward", norm_backward_kernel<true>, row_grid(MIN(s.count, x.rows), x.cols), dx,
           dx_cast, s.copies, addend, dout, x, weight, epsilon);
    partial_sums_finish(be, s);
}
