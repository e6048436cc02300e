/* Elementwise operations, forward and backward: dropout, SwiGLU, GELU and ReLU. Each thread takes one
 * pack. */
#include "dropout.cuh"

inline namespace chesspipe
{

__global__ void dropout_kernel(view out, view addend, view x, dropout_args d)
{
    auto [row, col, count] = flat_span(x.rows, x.cols);
    if (!count)
        return;
    dropout_mask drop(d);
    pack in = load(x, row, col, count), sum = addend.data ? load(addend, row, col, count) : pack{};
    EACH (i)
        sum[i] += drop.at(row, col + i) * in[i];
    store(out, row, col, count, sum);
}

__global__ void swiglu_kernel(view out, view gate_up)
{
    auto [row, col, count] = flat_span(out.rows, out.cols);
    if (!count)
        return;
    pack gates = load(gate_up, row, col, count), ups = load(gate_up, row, out.cols + col, count);
    EACH (i)
        ups[i] *= gates[i] * sigmoid(gates[i]);
    store(out, row, col, count, ups);
}

__global__ void swiglu_backward_kernel(view dgate_up, view dout, view gate_up)
{
    auto [row, col, count] = flat_span(dout.rows, dout.cols);
    if (!count)
        return;
    pack gates = load(gate_up, row, col, count), ups = load(gate_up, row, dout.cols + col, count);
    pack d = load(dout, row, col, count), dgates, dups;
    EACH (i) {
        float sig = sigmoid(gates[i]);
        dgates[i] = d[i] * ups[i] * sig * (1 + gates[i] * (1 - sig));
        dups[i] = d[i] * gates[i] * sig;
    }
    store(dgate_up, row, col, count, dgates);
    store(dgate_up, row, dout.cols + col, count, dups);
}

DEVICE float normal_cdf(float x)
{
    return erfcf(-x * (float)M_SQRT1_2) / 2;
}

DEVICE float normal_density(float x)
{
    return expf(-x * x / 2) * (float)(M_2_SQRTPI * M_SQRT1_2 / 2);
}

__global__ void gelu_kernel(view out, view x)
{
    auto [row, col, count] = flat_span(x.rows, x.cols);
    if (!count)
        return;
    pack in = load(x, row, col, count);
    EACH (i)
        in[i] *= normal_cdf(in[i]);
    store(out, row, col, count, in);
}

__global__ void gelu_backward_kernel(view dx, view dout, view x)
{
    auto [row, col, count] = flat_span(x.rows, x.cols);
    if (!count)
        return;
    pack in = load(x, row, col, count), d = load(dout, row, col, count);
    EACH (i)
        d[i] *= normal_cdf(in[i]) + in[i] * normal_density(in[i]);
    store(dx, row, col, count, d);
}

__global__ void relu_kernel(view out, view x)
{
    auto [row, col, count] = flat_span(x.rows, x.cols);
    if (!count)
        return;
    pack in = load(x, row, col, count);
    EACH (i)
        in[i] = in[i] < 0 ? 0 : in[i];
    store(out, row, col, count, in);
}

__global__ void relu_backward_kernel(view dx, view dout, view y)
{
    auto [row, col, count] = flat_span(y.rows, y.cols);
    if (!count)
        return;
    pack out = load(y, row, col, count), d = load(dout, row, col, count);
    EACH (i)
        d[i] = out[i] > 0 ? d[i] : 0;
    store(dx, row, col, count, d);
}

} // namespace chesspipe

void cuda_dropout(backend *be, mat out, mat addend, mat x, const struct dropout *d)
{
    launch(be, "dropout", dropout_kernel, flat_grid(x), out, addend, x, d);
}

void cuda_swiglu(backend *be, mat out, mat gate_up)
{
    launch(be, "swiglu", swiglu_kernel, flat_grid(out), out, gate_up);
}

void cuda_swiglu_backward(backend *be, mat dgate_up, mat dout, mat gate_up)
{
    launch(be, "swiglu backward", swiglu_backward_kernel, flat_grid(dout), dgate_up, dout, gate_up);
}

void cuda_gelu(backend *be, mat out, mat x)
{
    launch(be, "gelu", gelu_kernel, flat_grid(x), out, x);
}

void cuda_gelu_backward(backend *be, mat dx, mat dout, mat x)
{
    launch(be, "gelu backward", gelu_backward_kernel, flat_grid(x), dx, dout, x);
}

void cuda_relu(backend *be, mat out, mat x)
{
    launch(be, "relu", relu_kernel, flat_grid(x), out, x);
}

void cuda_relu_backward(backend *be, mat dx, mat dout, mat y)
{
    launch(be, "relu backward", relu_backward_kernel, flat_grid(y), dx, dout, y);
}
