/* GRU. */
#include "kernel.cuh"

inline namespace chesspipe
{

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

void cuda_gru(backend *be, mat out, mat a, mat first, mat b, mat x)
{
    launch(be, "gru", gru_kernel, flat_grid(mat_cols(a, 0, x.cols)), out, a, ints(first), b, x);
}

void cuda_gru_backward(backend *be, mat a, mat first, mat b, mat gradient, mat x)
{
    launch(be, "gru backward", gru_backward_kernel, flat_grid(mat_cols(a, 0, x.cols)), a, ints(first), b,
           gradient, x);
}
