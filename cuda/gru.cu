/* The gates of a GRU cell, forward and backward, for N inputs and S states of D elements. A thread takes one
 * pack of one input, and loops over the states that share that input. The backward pass recomputes the
 * gates. */
#include "kernel.cuh"

inline namespace chesspipe
{

/* One pack from each third of a row of a or b. */
struct thirds {
    pack reset, update, candidate;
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
    store(m, row, m.cols / 3 * 2 + col, count, t.candidate);
}

DEVICE thirds gates(const thirds &a, const thirds &b)
{
    thirds g;
    EACH (i) {
        g.reset[i] = sigmoid(a.reset[i] + b.reset[i]), g.update[i] = sigmoid(a.update[i] + b.update[i]);
        g.candidate[i] = tanhf(a.candidate[i] + g.reset[i] * b.candidate[i]);
    }
    return g;
}

__global__ void gru_kernel(view out, view a, const int *first, view b, view x)
{
    auto [input, col, count] = flat_span(a.rows, x.cols);
    if (!count)
        return;
    thirds from_input = load_thirds(a, input, col, count);
    for (int row = first[input]; row < first[input + 1]; row++) {
        thirds g = gates(from_input, load_thirds(b, row, col, count));
        pack state = load(x, row, col, count);
        EACH (i)
            state[i] = g.candidate[i] + g.update[i] * (state[i] - g.candidate[i]);
        store(out, row, col, count, state);
    }
}

__global__ void gru_backward_kernel(view a, const int *first, view b, view gradient, view x)
{
    auto [input, col, count] = flat_span(a.rows, x.cols);
    if (!count)
        return;
    thirds from_input = load_thirds(a, input, col, count), da = {};
    for (int row = first[input]; row < first[input + 1]; row++) {
        thirds from_state = load_thirds(b, row, col, count), g = gates(from_input, from_state), db;
        pack state = load(x, row, col, count), d = load(gradient, row, col, count);
        EACH (i) {
            float dcandidate = d[i] * (1 - g.update[i]) * (1 - g.candidate[i] * g.candidate[i]);
            d[i] *= g.update[i];
            da.candidate[i] += dcandidate, db.candidate[i] = dcandidate * g.reset[i];
            da.reset[i] += db.reset[i] = db.candidate[i] * from_state.candidate[i] * (1 - g.reset[i]);
            da.update[i] += db.update[i] = d[i] * (state[i] - g.candidate[i]) * (1 - g.update[i]);
        }
        store_thirds(b, row, col, count, db);
        store(gradient, row, col, count, d);
    }
    store_thirds(a, input, col, count, da);
}

} // namespace chesspipe

void cuda_gru(backend *be, mat out, mat a, mat first, mat b, mat x)
{
    launch(be, "gru", gru_kernel, flat_grid(mat_cols(a, 0, x.cols)), out, a, ints(first), b, x);
}

void cuda_gru_backward(backend *be, mat a, mat first, mat b, mat gradient, mat x)
{
    launch(be, "gru backward", gru_backward_kernel, flat_grid(mat_cols(a, 0, x.cols)), a, ints(first), b,
           gradient, x);
}
