/* The gradient's norm, and the update. */
#include "compute/kernels/kernels.h"

/* A fixed number of shares, summed in order, keeps the thread count out of the result. */
enum { SHARES = 256, RUN = 4096 };

void KERNEL(sum_squares)(struct backend *be, struct mat sum, struct mat x)
{
    double shares[SHARES] = {0}, total = 0;
#pragma omp parallel for num_threads(threads_for(be, x))
    for (int share = 0; share < SHARES; share++)
        for (long first = (long)share * RUN; first < x.cols; first += SHARES * RUN) {
            struct row run = row_part(x, 0, first, MIN(RUN, x.cols - first));
            vec squares = {0};
            for (int i = 0; i < run.length; i += LANES)
                squares += load(run, i) * load(run, i);
            shares[share] += lane_sum(squares);
        }
    for (int share = 0; share < SHARES; share++)
        total += shares[share];
    *floats(sum, 0) = (float)total;
}

void KERNEL(adamw)(struct backend *be, struct mat value, struct mat m, struct mat v, struct mat gradient,
                   struct mat squares, const struct adamw *step)
{
    const struct adamw s = *step;
    float keep = 1 - s.rate * s.decay, size = s.rate / s.correction1, unbias = 1 / sqrtf(s.correction2);
    float clip = clip_factor(*floats(squares, 0), s.max_norm);
#pragma omp parallel for num_threads(threads_for(be, value))
    for (long i = 0; i < value.cols; i += LANES) {
        vec g = load(row_of(gradient, 0), i) * clip;
        vec mean = s.beta1 * load(row_of(m, 0), i) + (1 - s.beta1) * g;
        vec square = s.beta2 * load(row_of(v, 0), i) + (1 - s.beta2) * g * g;
        vec change = size * mean / (square_root(square) * unbias + s.epsilon);
        store(row_of(gradient, 0), i, splat(0));
        store(row_of(m, 0), i, mean);
        store(row_of(v, 0), i, square);
        store(row_of(value, 0), i, keep * load(row_of(value, 0), i) - change);
    }
}

void KERNEL(blend)(struct backend *be, struct mat out, struct mat x, struct mat squares,
                   const struct blend *b)
{
    float keep = b->keep,
          scale = b->scale * (squares.data ? clip_factor(*floats(squares, 0), b->max_norm) : 1);
#pragma omp parallel for num_threads(threads_for(be, out))
    for (long i = 0; i < out.cols; i += LANES)
        store(row_of(out, 0), i, keep * load(row_of(out, 0), i) + scale * load(row_of(x, 0), i));
}
