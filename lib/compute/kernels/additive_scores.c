/* additive_scores: out[first[i] + p] = weight relu(left[i] + right[p]) + bias. There are N segments, E pairs,
 * H hidden units and K scores. The (E,H) hidden layer is never stored: both passes compute it in
 * registers. */
#include "compute/kernels/kernels.h"

/* Specialises a function for K = 3, the scores of a win, a draw and a loss. */
#define WITH_SCORES(count, function, ...) \
    ((count) == 3 ? function(__VA_ARGS__, 3) : function(__VA_ARGS__, count))

/* Adds one vector of a pair's hidden units, times the weights, to the pair's K sums. */
INLINE void add_terms(vec *sums, struct additive a, int segment, int position, int col, int length,
                      int scores)
{
    vec hidden =
        load(f32_part(a.left, segment, col, length), 0) + load(f32_part(a.right, position, col, length), 0);
    UNROLLED_4
    for (int k = 0; k < scores; k++)
        sums[k] += vec_max(hidden, splat(0)) * load(f32_part(a.weight, k, col, length), 0);
}

/* Scores LANES pairs at a time, so that they share their horizontal sums. `out` has this segment's rows
 * only. */
INLINE void score_segment(struct mat out, struct additive a, int segment, int scores)
{
    int whole = a.left.cols / LANES * LANES;
    for (int first = 0; first < out.rows; first += LANES) {
        int count = MIN(LANES, out.rows - first);
        vec parts[MAX_ADDITIVE_SCORES][LANES];
        for (int j = 0; j < LANES; j++) {
            vec sums[MAX_ADDITIVE_SCORES] = {0};
            for (int col = 0; j < count && col < whole; col += LANES)
                add_terms(sums, a, segment, first + j, col, LANES, scores);
            if (j < count && whole < a.left.cols)
                add_terms(sums, a, segment, first + j, whole, a.left.cols - whole, scores);
            UNROLLED_4
            for (int k = 0; k < scores; k++)
                parts[k][j] = sums[k];
        }
        for (int k = 0; k < scores; k++) {
            vec totals = lane_sums(parts[k]) + floats(a.bias, 0)[k];
            for (int j = 0; j < count; j++)
                floats(out, first + j)[k] = totals[j];
        }
    }
}

INLINE struct mat segment_rows(struct mat m, struct mat first, int segment)
{
    return mat_rows(m, ints(first)[segment], ints(first)[segment + 1] - ints(first)[segment]);
}

void KERNEL(additive_scores)(struct backend *be, struct mat out, struct mat first, const struct additive *a)
{
#pragma omp parallel for num_threads(threads_for(be, mat_rows(a->left, 0, out.rows)))
    for (int segment = 0; segment < a->left.rows; segment++)
        WITH_SCORES(out.cols, score_segment, segment_rows(out, first, segment), *a, segment);
}

/* The backward pass for one vector of hidden units of one segment, whose sums stay in registers. */
INLINE void segment_backward(struct additive d, struct mat dout, struct additive a, int segment, int col,
                             int length, int scores)
{
    vec left = load(f32_part(a.left, segment, col, length), 0), dleft = {0},
        weights[MAX_ADDITIVE_SCORES] = {0}, dweights[MAX_ADDITIVE_SCORES] = {0};
    UNROLLED_4
    for (int k = 0; k < scores; k++)
        weights[k] = load(f32_part(a.weight, k, col, length), 0);
    for (int position = 0; position < dout.rows; position++) {
        vec hidden = vec_max(left + load(f32_part(a.right, position, col, length), 0), splat(0)),
            dhidden = {0};
        UNROLLED_4
        for (int k = 0; k < scores; k++) {
            vec dscore = splat(floats(dout, position)[k]);
            dhidden += dscore * weights[k], dweights[k] += dscore * hidden;
        }
        dleft += dhidden = vec_select(hidden > 0, dhidden, splat(0));
        struct row dright = f32_part(d.right, position, col, length);
        store(dright, 0, load(dright, 0) + dhidden);
    }
    store(f32_part(d.left, segment, col, length), 0, dleft);
    UNROLLED_4
    for (int k = 0; k < scores; k++) {
        struct row dweight = f32_part(d.weight, k, col, length);
        store(dweight, 0, load(dweight, 0) + dweights[k]);
    }
}

/* Every segment adds to d->right and d->weight, so the threads divide the hidden units, not the segments.
 * Each thread accumulates its strip of those two gradients in its own scratch. */
void KERNEL(additive_scores_backward)(struct backend *be, const struct additive *d, struct mat dout,
                                      struct mat first, const struct additive *a)
{
    enum { STRIP = 32 };
    int width = a->left.cols, positions = a->right.rows;
#pragma omp parallel for num_threads(threads_for(be, mat_rows(a->left, 0, dout.rows)))
    for (int start = 0; start < width; start += STRIP) {
        int cols = MIN(STRIP, width - start);
        void *zeros = memset(thread_scratch(be), 0, sizeof(float) * (positions + dout.cols) * STRIP);
        struct mat sums = mat_cols(mat_over(zeros, F32, positions + dout.cols, STRIP), 0, cols);
        struct additive layer = {mat_cols(a->left, start, cols), mat_cols(a->right, start, cols),
                                 mat_cols(a->weight, start, cols), NO_MAT},
                        partial = {mat_cols(d->left, start, cols), sums, mat_rows(sums, positions, dout.cols),
                                   NO_MAT};
        for (int segment = 0; segment < a->left.rows; segment++)
            for (int col = 0; col < cols; col += LANES)
                if (cols - col >= LANES)
                    WITH_SCORES(dout.cols, segment_backward, partial, segment_rows(dout, first, segment),
                                layer, segment, col, LANES);
                else
                    segment_backward(partial, segment_rows(dout, first, segment), layer, segment, col,
                                     cols - col, dout.cols);
        for (int position = 0; position < positions; position++)
            copy_row(f32_part(d->right, position, start, cols), row_of(partial.right, position));
        for (int k = 0; k < dout.cols; k++)
            add_row(f32_part(d->weight, k, start, cols), row_of(partial.weight, k));
    }
    for (int k = 0; k < dout.cols; k++) {
        double sum = 0;
        for (int pair = 0; pair < dout.rows; pair++)
            sum += floats(dout, pair)[k];
        floats(d->bias, 0)[k] += (float)sum;
    }
}
