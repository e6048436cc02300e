/* Operations that take each token's row by itself. */
#include "compute/kernels/kernels.h"

INLINE float inverse_rms(struct row x, float epsilon)
{
    vec squares = {0};
    for (int i = 0; i < x.length; i += LANES)
        squares += load(x, i) * load(x, i);
    return 1 / sqrtf(lane_sum(squares) / x.length + epsilon);
}

INLINE void norm_row(struct row out, struct row x, struct row weight, float epsilon)
{
    float scale = inverse_rms(x, epsilon);
    for (int i = 0; i < x.length; i += LANES)
        store(out, i, load(x, i) * scale * load(weight, i));
}

/* With g = dout * weight and s = 1 / rms:  dx = s * (g - x * s^2 * mean(g * x)). */
INLINE void norm_row_backward(struct row dx, const struct row *addend, struct row dout, struct row x,
                              struct row weight, float epsilon)
{
    vec along = {0};
    for (int i = 0; i < x.length; i += LANES)
        along += load(dout, i) * load(weight, i) * load(x, i);
    float scale = inverse_rms(x, epsilon), radial = lane_sum(along) / x.length * scale * scale;
    for (int i = 0; i < x.length; i += LANES) {
        vec gradient = scale * (load(dout, i) * load(weight, i) - load(x, i) * radial);
        store(dx, i, addend ? gradient + load(*addend, i) : gradient);
    }
}

void KERNEL(rmsnorm)(struct backend *be, struct mat out, struct mat x, struct mat weight, float epsilon)
{
#pragma omp parallel for num_threads(threads_for(be, x))
    for (int n = 0; n < x.rows; n++)
        norm_row(row_of(out, n), row_of(x, n), row_of(weight, 0), epsilon);
}

void KERNEL(rmsnorm_backward)(struct backend *be, struct mat dx, struct mat twin, struct mat addend,
                              struct mat dout, struct mat x, struct mat weight, float epsilon)
{
#pragma omp parallel for num_threads(threads_for(be, x))
    for (int n = 0; n < x.rows; n++) {
        struct row before = row_of(addend.data ? addend : dx, n);
        norm_row_backward(row_of(dx, n), addend.data ? &before : NULL, row_of(dout, n), row_of(x, n),
                          row_of(weight, 0), epsilon);
        if (twin.data)
            copy_row(row_of(twin, n), row_of(dx, n));
    }
}

/* Writes x less its mean, padded with zeros to whole vectors. Returns 1 / its deviation. */
INLINE float centre(vec *centred, struct row x, float epsilon)
{
    vec sum = {0}, squares = {0};
    int vecs = CEIL_DIV(x.length, LANES);
    for (int i = 0; i < vecs; i++)
        sum += centred[i] = load(x, i * LANES);
    float mean = lane_sum(sum) / x.length;
    for (int i = 0; i < vecs; i++) {
        centred[i] = choose(first_lanes(x.length - i * LANES), centred[i] - mean, splat(0));
        squares += centred[i] * centred[i];
    }
    return 1 / sqrtf(lane_sum(squares) / x.length + epsilon);
}

void KERNEL(layernorm)(struct backend *be, struct mat out, struct mat x, struct mat weight, float epsilon)
{
#pragma omp parallel num_threads(threads_for(be, x))
    {
        vec *centred = thread_scratch(be);
#pragma omp for nowait
        for (int n = 0; n < x.rows; n++) {
            struct row to = row_of(out, n), weights = row_of(weight, 0);
            float scale = centre(centred, row_of(x, n), epsilon);
            for (int i = 0; i < to.length; i += LANES)
                store(to, i, centred[i / LANES] * scale * load(weights, i));
        }
    }
}

/* As norm_row_backward of the centred row, with g less its mean too. `work` is two rows long. */
INLINE void layernorm_row_backward(struct row dx, vec *dweight, const struct row *addend, struct row dout,
                                   struct row x, struct row weight, float epsilon, vec *work)
{
    int vecs = CEIL_DIV(x.length, LANES);
    vec *normed = work, *g = work + vecs, sum = {0}, along = {0};
    float scale = centre(normed, x, epsilon);
    for (int i = 0; i < vecs; i++) {
        vec d = load(dout, i * LANES);
        dweight[i] += d * (normed[i] *= scale);
        sum += g[i] = d * load(weight, i * LANES);
        along += g[i] * normed[i];
    }
    float mean = lane_sum(sum) / x.length, radial = lane_sum(along) / x.length;
    for (int i = 0; i < vecs; i++) {
        vec gradient = scale * (g[i] - mean - normed[i] * radial);
        store(dx, i * LANES, addend ? gradient + load(*addend, i * LANES) : gradient);
    }
}

/* A fixed number of shares of the rows, summed in order, keeps the thread count out of dweight. */
void KERNEL(layernorm_backward)(struct backend *be, struct mat dx, struct mat twin, struct mat dweight,
                                struct mat addend, struct mat dout, struct mat x, struct mat weight,
                                float epsilon)
{
    enum { SHARES = 32 };
    struct mat shares = mat_over(shared_scratch(be), F32, SHARES, CEIL_DIV(x.cols, 32) * 32);
#pragma omp parallel for num_threads(threads_for(be, x))
    for (long share = 0; share < SHARES; share++) {
        vec *sums = memset(floats(shares, share), 0, shares.cols * sizeof(float)), *work = thread_scratch(be);
        for (long n = x.rows * share / SHARES; n < x.rows * (share + 1) / SHARES; n++) {
            struct row before = row_of(addend.data ? addend : dx, n);
            layernorm_row_backward(row_of(dx, n), sums, addend.data ? &before : NULL, row_of(dout, n),
                                   row_of(x, n), row_of(weight, 0), epsilon, work);
            if (twin.data)
                copy_row(row_of(twin, n), row_of(dx, n));
        }
    }
    for (int share = 0; share < SHARES; share++)
        add_row(row_of(dweight, 0), row_of(shares, share));
}

/* Each matrix is the one row of a head. A direction of -1 turns back. */
INLINE void turn(struct mat out, struct mat x, struct mat turns, float direction)
{
    int half = turns.cols / 2;
    for (int i = 0; i < half; i += LANES) {
        vec cosine = load(row_part(turns, 0, 0, half), i);
        vec sine = load(row_part(turns, 0, half, half), i) * direction;
        vec a = load(row_part(x, 0, 0, half), i), b = load(row_part(x, 0, half, half), i);
        store(row_part(out, 0, 0, half), i, a * cosine - b * sine);
        store(row_part(out, 0, half, half), i, b * cosine + a * sine);
    }
}

INLINE struct mat head_at(struct mat m, int row, int col, int dim)
{
    return mat_over(mat_at(m, row, col), m.type, 1, dim);
}

void KERNEL(rope)(struct backend *be, struct mat out, struct mat x, const struct rotary *r)
{
    int dim = r->turns.cols;
#pragma omp parallel for num_threads(threads_for(be, x))
    for (int n = 0; n < x.rows; n++)
        for (int col = 0; col < x.cols; col += dim) {
            float values[MAX_HEAD_DIM];
            struct mat in = head_at(x, n, col, dim), normed = mat_over(values, F32, 1, dim);
            if (r->weight.data)
                norm_row(row_of(normed, 0), row_of(in, 0), row_part(r->weight, 0, col, dim), r->epsilon);
            turn(head_at(out, n, col, dim), r->weight.data ? normed : in,
                 head_at(r->turns, ints(r->position)[n], 0, dim), 1);
        }
}

void KERNEL(rope_backward)(struct backend *be, struct mat dx, struct mat dout, struct mat x,
                           const struct rotary *r)
{
    int dim = r->turns.cols;
#pragma omp parallel for num_threads(threads_for(be, x))
    for (int n = 0; n < x.rows; n++)
        for (int col = 0; col < x.cols; col += dim) {
            float values[MAX_HEAD_DIM];
            struct mat to = head_at(dx, n, col, dim), dnormed = mat_over(values, F32, 1, dim);
            turn(r->weight.data ? dnormed : to, head_at(dout, n, col, dim),
                 head_at(r->turns, ints(r->position)[n], 0, dim), -1);
            if (r->weight.data)
                norm_row_backward(row_of(to, 0), NULL, row_of(dnormed, 0), row_part(x, n, col, dim),
                                  row_part(r->weight, 0, col, dim), r->epsilon);
        }
}
