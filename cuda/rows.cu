/* Operations that take each token's row by itself. A second look at a row finds it in the cache. */
#include "kernel.cuh"

inline namespace chesspipe
{

__global__ void __launch_bounds__(ROW_THREADS) rmsnorm_kernel(view out, view x, view weight, float epsilon)
{
    int row = (int)blockIdx.x;
    float squares = 0;
    EACH_PACK (col, x.cols) {
        pack in = load(x, row, col, x.cols - col);
        squares += dot(in, in);
    }
    float scale = rsqrtf(block_sum(squares) / x.cols + epsilon);
    EACH_PACK (col, x.cols) {
        int count = x.cols - col;
        pack in = load(x, row, col, count), w = load(weight, 0, col, count);
        EACH (i)
            in[i] = in[i] * scale * w[i];
        store(out, row, col, count, in);
    }
}

/* With g = dout * weight and s = 1 / rms:  dx = s * (g - x * s^2 * mean(g * x)). */
__global__ void __launch_bounds__(ROW_THREADS)
    rmsnorm_backward_kernel(view dx, view twin, view addend, view dout, view x, view weight, float epsilon)
{
    int row = (int)blockIdx.x;
    float squares = 0, along = 0;
    EACH_PACK (col, x.cols) {
        int count = x.cols - col;
        pack in = load(x, row, col, count), d = load(dout, row, col, count), w = load(weight, 0, col, count);
        EACH (i)
            along += d[i] * w[i] * in[i];
        squares += dot(in, in);
    }
    float scale = rsqrtf(block_sum(squares) / x.cols + epsilon);
    float radial = block_sum(along) / x.cols * scale * scale;
    EACH_PACK (col, x.cols) {
        int count = x.cols - col;
        pack in = load(x, row, col, count), d = load(dout, row, col, count), w = load(weight, 0, col, count);
        pack sum = addend.data ? load(addend, row, col, count) : pack{};
        EACH (i)
            sum[i] += scale * (d[i] * w[i] - in[i] * radial);
        store(dx, row, col, count, sum);
        if (twin.data)
            store(twin, row, col, count, sum);
    }
}

DEVICE float sigmoid(float x)
{
    return 1 / (1 + expf(-x));
}

__global__ void swiglu_kernel(view out, view gate_up)
{
    auto [row, col, count] = flat_spot(out.rows, out.cols);
    if (!count)
        return;
    pack gates = load(gate_up, row, col, count), ups = load(gate_up, row, out.cols + col, count);
    EACH (i)
        ups[i] *= gates[i] * sigmoid(gates[i]);
    store(out, row, col, count, ups);
}

__global__ void swiglu_backward_kernel(view dgate_up, view dout, view gate_up)
{
    auto [row, col, count] = flat_spot(dout.rows, dout.cols);
    if (!count)
        return;
    pack gates = load(gate_up, row, col, count), ups = load(gate_up, row, dout.cols + col, count);
    pack d = load(dout, row, col, count), dgates, dups;
    EACH (i) {
        float open = sigmoid(gates[i]);
        dgates[i] = d[i] * ups[i] * open * (1 + gates[i] * (1 - open));
        dups[i] = d[i] * gates[i] * open;
    }
    store(dgate_up, row, col, count, dgates);
    store(dgate_up, row, dout.cols + col, count, dups);
}

} // namespace chesspipe

void cuda_rmsnorm(backend *be, mat out, mat x, mat weight, float epsilon)
{
    launch(be, "rmsnorm", rmsnorm_kernel, row_grid(x.rows, x.cols), out, x, weight, epsilon);
}

void cuda_rmsnorm_backward(backend *be, mat dx, mat twin, mat addend, mat dout, mat x, mat weight,
                           float epsilon)
{
    launch(be, "rmsnorm backward", rmsnorm_backward_kernel, row_grid(x.rows, x.cols), dx, twin, addend, dout,
           x, weight, epsilon);
}

void cuda_swiglu(backend *be, mat out, mat gate_up)
{
    launch(be, "swiglu", swiglu_kernel, flat_grid(out), out, gate_up);
}

void cuda_swiglu_backward(backend *be, mat dgate_up, mat dout, mat gate_up)
{
    launch(be, "swiglu backward", swiglu_backward_kernel, flat_grid(dout), dgate_up, dout, gate_up);
}
