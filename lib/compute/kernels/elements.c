/* Operations that take each element by itself. */
#include "compute/kernels/kernels.h"

INLINE vec sigmoid(vec x)
{
    return 1 / (1 + exponential(-x));
}

void KERNEL(swiglu)(struct backend *be, struct mat out, struct mat gate_up)
{
    int width = out.cols;
#pragma omp parallel for num_threads(threads_for(be, out))
    for (int n = 0; n < out.rows; n++) {
        struct row gates = row_part(gate_up, n, 0, width), ups = row_part(gate_up, n, width, width);
        struct row to = row_of(out, n);
        for (int i = 0; i < width; i += LANES) {
            vec gate = load(gates, i);
            store(to, i, gate * sigmoid(gate) * load(ups, i));
        }
    }
}

void KERNEL(swiglu_backward)(struct backend *be, struct mat dgate_up, struct mat dout, struct mat gate_up)
{
    int width = dout.cols;
#pragma omp parallel for num_threads(threads_for(be, dout))
    for (int n = 0; n < dout.rows; n++) {
        struct row gates = row_part(gate_up, n, 0, width), ups = row_part(gate_up, n, width, width);
        struct row dgates = row_part(dgate_up, n, 0, width), dups = row_part(dgate_up, n, width, width);
        struct row from = row_of(dout, n);
        for (int i = 0; i < width; i += LANES) {
            vec gate = load(gates, i), open = sigmoid(gate), d = load(from, i);
            store(dgates, i, d * load(ups, i) * open * (1 + gate * (1 - open)));
            store(dups, i, d * gate * open);
        }
    }
}

struct normal {
    vec density, below;
};

/* By Abramowitz and Stegun's 26.2.17, which is within 1e-7. */
INLINE struct normal normal_at(vec x)
{
    vec t = 1 / (1 + 0.2316419f * larger(x, -x));
    vec density = 0.39894228f * halved_exponential(-0.5f * x * x, splat(0));
    vec tail =
        density * t *
        (0.31938153f + t * (-0.356563782f + t * (1.781477937f + t * (-1.821255978f + t * 1.330274429f))));
    return (struct normal){density, choose(x < 0, tail, 1 - tail)};
}

void KERNEL(gelu)(struct backend *be, struct mat out, struct mat x)
{
#pragma omp parallel for num_threads(threads_for(be, out))
    for (int n = 0; n < out.rows; n++) {
        struct row from = row_of(x, n), to = row_of(out, n);
        for (int i = 0; i < to.length; i += LANES) {
            vec in = load(from, i);
            store(to, i, in * normal_at(in).below);
        }
    }
}

void KERNEL(gelu_backward)(struct backend *be, struct mat dx, struct mat dout, struct mat x)
{
#pragma omp parallel for num_threads(threads_for(be, dx))
    for (int n = 0; n < dx.rows; n++) {
        struct row from = row_of(x, n), down = row_of(dout, n), to = row_of(dx, n);
        for (int i = 0; i < to.length; i += LANES) {
            vec in = load(from, i);
            struct normal normal = normal_at(in);
            store(to, i, load(down, i) * (normal.below + in * normal.density));
        }
    }
}

void KERNEL(dropout)(struct backend *be, struct mat out, struct mat addend, struct mat x,
                     const struct dropout *d)
{
#pragma omp parallel for num_threads(threads_for(be, out))
    for (int n = 0; n < out.rows; n++) {
        struct row from = row_of(x, n), before = row_of(addend.data ? addend : x, n), to = row_of(out, n);
        uvec places = dropout_row(d->rate > 0 ? *ints(d->seed) : 0, d->site, n) + (uvec){LANE_NUMBERS};
        for (int i = 0; i < to.length; i += LANES) {
            vec kept = load(from, i) * dropout_factors(places + i, d->rate);
            store(to, i, addend.data ? load(before, i) + kept : kept);
        }
    }
}
