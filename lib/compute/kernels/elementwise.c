/* Elementwise operations, forward and backward: SwiGLU, GELU, ReLU and dropout. The threads divide the
 * rows. */
#include "compute/kernels/kernels.h"

INLINE vec sigmoid(vec x)
{
    return 1 / (1 + vec_exp(-x));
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
            vec gate = load(gates, i), sig = sigmoid(gate), d = load(from, i);
            store(dgates, i, d * load(ups, i) * sig * (1 + gate * (1 - sig)));
            store(dups, i, d * gate * sig);
        }
    }
}

INLINE vec vec_abs(vec x)
{
    return (vec)((uvec)x & 0x7fffffff);
}

/* x * Phi(x) = max(x, 0) - |x| * (the tail beyond |x|). The polynomial is a minimax fit of the tail's
 * logarithm, and the result is accurate to 1e-6. */
INLINE vec gelu_of(vec x)
{
    vec m = vec_abs(x), square = m * m;
    vec rest = -0.459413814f - 0.0523435422f * m + square * (0.00728252318f - 0.000500283858f * m);
    return vec_max(x, splat(0)) - m * fast_exp2(-1.00000185f - 1.15105214f * m + square * rest);
}

/* Phi(x) + x * phi(x). It is computed at -|x|, and the derivatives at x and -x add up to 1. The tail is
 * exp(-x^2 / 2) * ratio, by formula 26.2.17 of Abramowitz and Stegun, which is accurate to 1e-7. */
INLINE vec gelu_derivative(vec x)
{
    const float c = 0.39894228f;
    vec m = vec_abs(x), t = 1 / (1 + 0.2316419f * m), square = t * t;
    vec rest = c * 1.781477937f + t * (c * -1.821255978f) + square * (c * 1.330274429f);
    vec ratio = t * (c * 0.31938153f + t * (c * -0.356563782f) + square * rest);
    vec at_negative = (ratio - m * c) * fast_exp2(x * x * (float)(-M_LOG2E / 2));
    return vec_select(x < 0, at_negative, 1 - at_negative);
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
        struct row from = row_part(x, n, 0, dx.cols), dout_row = row_part(dout, n, 0, dx.cols),
                   to = row_of(dx, n);
        EACH_VECTOR(i, to, store(to, i, load(dout_row, i) * gelu_derivative(load(from, i))));
    }
}

void KERNEL(relu)(struct backend *be, struct mat out, struct mat x)
{
#pragma omp parallel for num_threads(threads_for(be, out))
    for (int n = 0; n < out.rows; n++) {
        struct row from = row_part(x, n, 0, out.cols), to = row_of(out, n);
        EACH_VECTOR(i, to, store(to, i, vec_max(load(from, i), splat(0))));
    }
}

void KERNEL(relu_backward)(struct backend *be, struct mat dx, struct mat dout, struct mat y)
{
#pragma omp parallel for num_threads(threads_for(be, dx))
    for (int n = 0; n < dx.rows; n++) {
        struct row from = row_part(y, n, 0, dx.cols), dout_row = row_part(dout, n, 0, dx.cols),
                   to = row_of(dx, n);
        EACH_VECTOR(i, to, store(to, i, vec_select(load(from, i) > 0, load(dout_row, i), splat(0))));
    }
}

void KERNEL(dropout)(struct backend *be, struct mat out, struct mat addend, struct mat x,
                     const struct dropout *d)
{
#pragma omp parallel for num_threads(threads_for(be, out))
    for (int n = 0; n < out.rows; n++) {
        struct row from = row_of(x, n), addend_row = row_of(addend.data ? addend : x, n), to = row_of(out, n);
        uvec counters = dropout_row(d->rate > 0 ? *ints(d->seed) : 0, d->site, n) + (uvec){LANE_NUMBERS};
        for (int i = 0; i < to.length; i += LANES) {
            vec dropped = load(from, i) * dropout_factors(counters + i, d->rate);
            store(to, i, addend.data ? load(addend_row, i) + dropped : dropped);
        }
    }
}
