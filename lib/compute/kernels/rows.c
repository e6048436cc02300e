/* Operations that take each token's row by itself. */
#include "compute/kernels/kernels.h"

INLINE float inverse_rms(struct row x, float epsilon)
{
    vec squares = {0};
    for (int i = 0; i < x.length; i += LANES)
        squares += load(x, i) * load(x, i);
    return 1 / sqrtf(lane_sum(squares) / x.length + epsilon);
}

void KERNEL(rmsnorm)(struct backend *be, struct mat out, struct mat x, struct mat weight, float epsilon)
{
    int width = weight.cols;
#pragma omp parallel for num_threads(threads_for(be, x))
    for (int n = 0; n < x.rows; n++)
        for (int group = 0; group < x.cols; group += width) {
            struct row in = row_part(x, n, group, width), to = row_part(out, n, group, width);
            struct row w = row_of(weight, 0);
            float scale = inverse_rms(in, epsilon);
            for (int i = 0; i < width; i += LANES)
                store(to, i, load(in, i) * scale * load(w, i));
        }
}

/* With g = dout * weight and s = 1 / rms:  dx = s * (g - x * s^2 * mean(g * x)). */
void KERNEL(rmsnorm_backward)(struct backend *be, struct mat dx, struct mat addend, struct mat dout,
                              struct mat x, struct mat weight, float epsilon)
{
    int width = weight.cols;
#pragma omp parallel for num_threads(threads_for(be, x))
    for (int n = 0; n < x.rows; n++)
        for (int group = 0; group < x.cols; group += width) {
            struct row in = row_part(x, n, group, width), d = row_part(dout, n, group, width);
            struct row w = row_of(weight, 0), to = row_part(dx, n, group, width);
            vec along = {0};
            for (int i = 0; i < width; i += LANES)
                along += load(d, i) * load(w, i) * load(in, i);
            float scale = inverse_rms(in, epsilon), radial = lane_sum(along) / width * scale * scale;
            for (int i = 0; i < width; i += LANES) {
                vec gradient = scale * (load(d, i) * load(w, i) - load(in, i) * radial);
                store(to, i, addend.data ? gradient + load(row_part(addend, n, group, width), i) : gradient);
            }
        }
}

void KERNEL(rope)(struct backend *be, struct mat out, struct mat x, struct mat turns, struct mat position,
                  float direction)
{
    int half = turns.cols / 2;
#pragma omp parallel for num_threads(threads_for(be, x))
    for (int n = 0; n < x.rows; n++)
        for (int i = 0; i < half; i += LANES) {
            vec cosine = load(row_part(turns, ints(position)[n], 0, half), i);
            vec sine = load(row_part(turns, ints(position)[n], half, half), i) * direction;
            for (int head = 0; head < x.cols; head += 2 * half) {
                vec a = load(row_part(x, n, head, half), i), b = load(row_part(x, n, head + half, half), i);
                store(row_part(out, n, head, half), i, a * cosine - b * sine);
                store(row_part(out, n, head + half, half), i, b * cosine + a * sine);
            }
        }
}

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
