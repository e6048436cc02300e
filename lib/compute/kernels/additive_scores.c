/* Additive scores. The hidden row of a pair is never stored: the backward pass adds its two parts again. */
#include "compute/kernels/kernels.h"

/* Three scores, a win's, a draw's and a loss's, get loops of their own. */
#define WITH_SCORES(count, function, ...) \
    ((count) == 3 ? function(__VA_ARGS__, 3) : function(__VA_ARGS__, count))

INLINE void add_terms(vec *sums, struct additive a, int run, int place, int col, int length, int scores)
{
    vec hidden = load(stretch(a.left, run, col, length), 0) + load(stretch(a.right, place, col, length), 0);
    UNROLLED_4
    for (int k = 0; k < scores; k++)
        sums[k] += larger(hidden, splat(0)) * load(stretch(a.weight, k, col, length), 0);
}

INLINE void score_run(struct mat out, struct additive a, int run, int scores)
{
    int whole = a.left.cols / LANES * LANES;
    for (int first = 0; first < out.rows; first += LANES) {
        int count = MIN(LANES, out.rows - first);
        vec parts[MAX_ADDITIVE_SCORES][LANES];
        for (int j = 0; j < LANES; j++) {
            vec sums[MAX_ADDITIVE_SCORES] = {0};
            for (int col = 0; j < count && col < whole; col += LANES)
                add_terms(sums, a, run, first + j, col, LANES, scores);
            if (j < count && whole < a.left.cols)
                add_terms(sums, a, run, first + j, whole, a.left.cols - whole, scores);
            UNROLLED_4
            for (int k = 0; k < scores; k++)
                parts[k][j] = sums[k];
        }
        for (int k = 0; k < scores; k++) {
            vec totals = sum_each(parts[k]) + floats(a.bias, 0)[k];
            for (int j = 0; j < count; j++)
                floats(out, first + j)[k] = totals[j];
        }
    }
}

INLINE struct mat run_rows(struct mat m, struct mat first, int run)
{
    return mat_rows(m, ints(first)[run], ints(first)[run + 1] - ints(first)[run]);
}

void KERNEL(additive_scores)(struct backend *be, struct mat out, struct mat first, const struct additive *a)
{
#pragma omp parallel for num_threads(threads_for(be, mat_rows(a->left, 0, out.rows)))
    for (int run = 0; run < a->left.rows; run++)
        WITH_SCORES(out.cols, score_run, run_rows(out, first, run), *a, run);
}

/* One vector of columns, in which the run's sums stay in registers. */
INLINE void run_backward(struct additive d, struct mat dout, struct additive a, int run, int col, int length,
                         int scores)
{
    vec left = load(stretch(a.left, run, col, length), 0), dleft = {0}, weights[MAX_ADDITIVE_SCORES] = {0},
        dweights[MAX_ADDITIVE_SCORES] = {0};
    UNROLLED_4
    for (int k = 0; k < scores; k++)
        weights[k] = load(stretch(a.weight, k, col, length), 0);
    for (int place = 0; place < dout.rows; place++) {
        vec hidden = larger(left + load(stretch(a.right, place, col, length), 0), splat(0)), dhidden = {0};
        UNROLLED_4
        for (int k = 0; k < scores; k++) {
            vec dscore = splat(floats(dout, place)[k]);
            dhidden += dscore * weights[k], dweights[k] += dscore * hidden;
        }
        dleft += dhidden = choose(hidden > 0, dhidden, splat(0));
        struct row dright = stretch(d.right, place, col, length);
        store(dright, 0, load(dright, 0) + dhidden);
    }
    store(stretch(d.left, run, col, length), 0, dleft);
    UNROLLED_4
    for (int k = 0; k < scores; k++) {
        struct row dweight = stretch(d.weight, k, col, length);
        store(dweight, 0, load(dweight, 0) + dweights[k]);
    }
}

/* The threads divide the columns, and sum what all runs share in memory of their own. */
void KERNEL(additive_scores_backward)(struct backend *be, const struct additive *d, struct mat dout,
                                      struct mat first, const struct additive *a)
{
    enum { STRIP = 32 };
    int width = a->left.cols, places = a->right.rows;
#pragma omp parallel for num_threads(threads_for(be, mat_rows(a->left, 0, dout.rows)))
    for (int start = 0; start < width; start += STRIP) {
        int cols = MIN(STRIP, width - start);
        void *zeros = memset(thread_scratch(be), 0, sizeof(float) * (places + dout.cols) * STRIP);
        struct mat sums = mat_cols(mat_over(zeros, F32, places + dout.cols, STRIP), 0, cols);
        struct additive layer = {mat_cols(a->left, start, cols), mat_cols(a->right, start, cols),
                                 mat_cols(a->weight, start, cols), NO_MAT},
                        own = {mat_cols(d->left, start, cols), sums, mat_rows(sums, places, dout.cols),
                               NO_MAT};
        for (int run = 0; run < a->left.rows; run++)
            for (int col = 0; col < cols; col += LANES)
                if (cols - col >= LANES)
                    WITH_SCORES(dout.cols, run_backward, own, run_rows(dout, first, run), layer, run, col,
                                LANES);
                else
                    run_backward(own, run_rows(dout, first, run), layer, run, col, cols - col, dout.cols);
        for (int place = 0; place < places; place++)
            copy_row(stretch(d->right, place, start, cols), row_of(own.right, place));
        for (int k = 0; k < dout.cols; k++)
            add_row(stretch(d->weight, k, start, cols), row_of(own.weight, k));
    }
    for (int k = 0; k < dout.cols; k++) {
        double sum = 0;
        for (int pair = 0; pair < dout.rows; pair++)
            sum += floats(dout, pair)[k];
        floats(d->bias, 0)[k] += (float)sum;
    }
}
