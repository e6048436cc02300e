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

/* The normal distribution's density at x is bell / sqrt(2 pi), and its tail beyond |x| is bell * ratio. */
struct normal {
    vec size, bell, ratio;
};

/* By Abramowitz and Stegun's 26.2.17, which is within 1e-7. */
INLINE struct normal normal_at(vec x)
{
    const float c = 0.39894228f;
    vec size = (vec)((uvec)x & 0x7fffffff), t = 1 / (1 + 0.2316419f * size), square = t * t;
    vec rest = c * 1.781477937f + t * (c * -1.821255978f) + square * (c * 1.330274429f);
    return (struct normal){size, decay(x * x * (float)(-M_LOG2E / 2)),
                           t * (c * 0.31938153f + t * (c * -0.356563782f) + square * rest)};
}

INLINE vec gelu_of(vec x)
{
    struct normal n = normal_at(x);
    return larger(x, splat(0)) - n.size * n.ratio * n.bell;
}

INLINE vec gelu_slope(vec x)
{
    struct normal n = normal_at(x);
    vec at_left = (n.ratio - n.size * 0.39894228f) * n.bell;
    return choose(x < 0, at_left, 1 - at_left);
}

void KERNEL(gelu)(struct backend *be, struct mat out, struct mat x)
{
#pragma omp parallel for num_threads(threads_for(be, out))
    for (int n = 0; n < out.rows; n++) {
        struct row from = row_part(x, n, 0, out.cols), to = row_of(out, n);
        EACH_VECTOR(i, to, store(to, i, gelu_of(load(from, i))));
    }
}

void KERNEL(gelu_backward)(struct backend *be, struct mat dx, struct mat dout, struct mat x)
{
#pragma omp parallel for num_threads(threads_for(be, dx))
    for (int n = 0; n < dx.rows; n++) {
        struct row from = row_part(x, n, 0, dx.cols), down = row_part(dout, n, 0, dx.cols),
                   to = row_of(dx, n);
        EACH_VECTOR(i, to, store(to, i, load(down, i) * gelu_slope(load(from, i))));
    }
}

void KERNEL(relu)(struct backend *be, struct mat out, struct mat x)
{
#pragma omp parallel for num_threads(threads_for(be, out))
    for (int n = 0; n < out.rows; n++) {
        struct row from = row_part(x, n, 0, out.cols), to = row_of(out, n);
        EACH_VECTOR(i, to, store(to, i, larger(load(from, i), splat(0))));
    }
}

void KERNEL(relu_backward)(struct backend *be, struct mat dx, struct mat dout, struct mat y)
{
#pragma omp parallel for num_threads(threads_for(be, dx))
    for (int n = 0; n < dx.rows; n++) {
        struct row from = row_part(y, n, 0, dx.cols), down = row_part(dout, n, 0, dx.cols),
                   to = row_of(dx, n);
        EACH_VECTOR(i, to, store(to, i, choose(load(from, i) > 0, load(down, i), splat(0))));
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
