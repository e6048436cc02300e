/* Operations that take each token's row by itself. A second look at a row finds it in the cache. */
#include "dropout.cuh"
#include "partial_sums.h"

inline namespace chesspipe
{

/* A block's row of x, which with CENTRED has its mean taken off. */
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

/* With g = dout * weight and s = 1 / rms:  dx = s * (g - x * s^2 * mean(g * x)). CENTRED also takes mean(g)
 * off g, and a block is then a share of the weight's gradient, with several rows. */
template <bool CENTRED>
__global__ void __launch_bounds__(ROW_THREADS)
    norm_backward_kernel(view dx, view dx_cast, view dweights, view addend, view dout, view x, view weight,
                         float epsilon)
{
    int row = (int)blockIdx.x;
    do {
        norm_input<CENTRED> input(x, row);
        float squares = 0, along = 0, total = 0;
        EACH_PACK (col, x.cols) {
            int count = x.cols - col;
            pack in = input.from(col), d = load(dout, row, col, count), w = load(weight, 0, col, count);
            EACH (i)
                along += d[i] * w[i] * in[i];
            squares += dot(in, in), total += dot(d, w);
        }
        float scale = rsqrtf(block_sum(squares) / x.cols + epsilon);
        float radial = block_sum(along) / x.cols * scale * scale;
        float level = CENTRED ? block_sum(total) / x.cols : 0;
        EACH_PACK (col, x.cols) {
            int count = x.cols - col;
            pack in = input.from(col), d = load(dout, row, col, count), w = load(weight, 0, col, count);
            pack sum = addend.data ? load(addend, row, col, count) : pack{};
            EACH (i) {
                sum[i] += scale * (d[i] * w[i] - in[i] * radial - level);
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

__global__ void dropout_kernel(view out, view addend, view x, dropout_args d)
{
    auto [row, col, count] = flat_spot(x.rows, x.cols);
    if (!count)
        return;
    mask kept(d);
    pack in = load(x, row, col, count), sum = addend.data ? load(addend, row, col, count) : pack{};
    EACH (i)
        sum[i] += kept.at(row, col + i) * in[i];
    store(out, row, col, count, sum);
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

DEVICE float normal_below(float x)
{
    return erfcf(-x * (float)M_SQRT1_2) / 2;
}

DEVICE float normal_density(float x)
{
    return expf(-x * x / 2) * (float)(M_2_SQRTPI * M_SQRT1_2 / 2);
}

__global__ void gelu_kernel(view out, view x)
{
    auto [row, col, count] = flat_spot(x.rows, x.cols);
    if (!count)
        return;
    pack in = load(x, row, col, count);
    EACH (i)
        in[i] *= normal_below(in[i]);
    store(out, row, col, count, in);
}

__global__ void gelu_backward_kernel(view dx, view dout, view x)
{
    auto [row, col, count] = flat_spot(x.rows, x.cols);
    if (!count)
        return;
    pack in = load(x, row, col, count), d = load(dout, row, col, count);
    EACH (i)
        d[i] *= normal_below(in[i]) + in[i] * normal_density(in[i]);
    store(dx, row, col, count, d);
}

__global__ void relu_kernel(view out, view x)
{
    auto [row, col, count] = flat_spot(x.rows, x.cols);
    if (!count)
        return;
    pack in = load(x, row, col, count);
    EACH (i)
        in[i] = in[i] < 0 ? 0 : in[i];
    store(out, row, col, count, in);
}

__global__ void relu_backward_kernel(view dx, view dout, view y)
{
    auto [row, col, count] = flat_spot(y.rows, y.cols);
    if (!count)
        return;
    pack out = load(y, row, col, count), d = load(dout, row, col, count);
    EACH (i)
        d[i] = out[i] > 0 ? d[i] : 0;
    store(dx, row, col, count, d);
}

/* A thread's pack of each third of a GRU's product. */
struct thirds {
    pack reset, update, news;
};

DEVICE thirds load_thirds(const view &m, int row, int col, int count)
{
    return {load(m, row, col, count), load(m, row, m.cols / 3 + col, count),
            load(m, row, m.cols / 3 * 2 + col, count)};
}

DEVICE void store_thirds(const view &m, int row, int col, int count, const thirds &t)
{
    store(m, row, col, count, t.reset);
    store(m, row, m.cols / 3 + col, count, t.update);
    store(m, row, m.cols / 3 * 2 + col, count, t.news);
}

DEVICE thirds gates(const thirds &a, const thirds &b)
{
    thirds g;
    EACH (i) {
        g.reset[i] = sigmoid(a.reset[i] + b.reset[i]), g.update[i] = sigmoid(a.update[i] + b.update[i]);
        g.news[i] = tanhf(a.news[i] + g.reset[i] * b.news[i]);
    }
    return g;
}

__global__ void gru_kernel(view out, view a, const int *first, view b, view x)
{
    auto [input, col, count] = flat_spot(a.rows, x.cols);
    if (!count)
        return;
    thirds shared = load_thirds(a, input, col, count);
    for (int row = first[input]; row < first[input + 1]; row++) {
        thirds g = gates(shared, load_thirds(b, row, col, count));
        pack state = load(x, row, col, count);
        EACH (i)
            state[i] = g.news[i] + g.update[i] * (state[i] - g.news[i]);
        store(out, row, col, count, state);
    }
}

__global__ void gru_backward_kernel(view a, const int *first, view b, view gradient, view x)
{
    auto [input, col, count] = flat_spot(a.rows, x.cols);
    if (!count)
        return;
    thirds shared = load_thirds(a, input, col, count), da = {};
    for (int row = first[input]; row < first[input + 1]; row++) {
        thirds own = load_thirds(b, row, col, count), g = gates(shared, own), db;
        pack state = load(x, row, col, count), d = load(gradient, row, col, count);
        EACH (i) {
            float dnews = d[i] * (1 - g.update[i]) * (1 - g.news[i] * g.news[i]);
            d[i] *= g.update[i];
            da.news[i] += dnews, db.news[i] = dnews * g.reset[i];
            da.reset[i] += db.reset[i] = db.news[i] * own.news[i] * (1 - g.reset[i]);
            da.update[i] += db.update[i] = d[i] * (state[i] - g.news[i]) * (1 - g.update[i]);
        }
        store_thirds(b, row, col, count, db);
        store(gradient, row, col, count, d);
    }
    store_thirds(a, input, col, count, da);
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
    shares s = open_shares(be, dweight, MIN(CEIL_DIV(x.rows, 2), 4096));
    launch(be, "layernorm backward", norm_backward_kernel<true>, row_grid(MIN(s.count, x.rows), x.cols), dx,
           dx_cast, s.copies, addend, dout, x, weight, epsilon);
    close_shares(be, s);
}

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

void cuda_gru(backend *be, mat out, mat a, mat first, mat b, mat x)
{
    launch(be, "gru", gru_kernel, flat_grid(mat_cols(a, 0, x.cols)), out, a, ints(first), b, x);
}

void cuda_gru_backward(backend *be, mat a, mat first, mat b, mat gradient, mat x)
{
    launch(be, "gru backward", gru_backward_kernel, flat_grid(mat_cols(a, 0, x.cols)), a, ints(first), b,
           gradient, x);
}
