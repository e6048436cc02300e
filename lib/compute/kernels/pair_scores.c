/* The dot products of all pairs of rows within each group. */
#include "compute/kernels/small_products.h"

struct scratch {
    held lanes;
    chunk streamed;
    vec pairs[CHUNK];
};

/* Group b's row of pairs, as a square. */
static struct mat square_of(struct mat pairs, int b, int side)
{
    return mat_over(mat_at(pairs, b, 0), pairs.type, side, side);
}

void KERNEL(pair_scores)(struct backend *be, struct mat out, struct mat x, struct mat y, float scale)
{
    int side = x.rows / MAX(1, out.rows);
#pragma omp parallel for num_threads(threads_for(be, x))
    for (int b = 0; b < out.rows; b++) {
        struct scratch *s = thread_scratch(be);
        for (int i = 0; i < side; i += CHUNK) {
            int count = MIN(CHUNK, side - i);
            stream(s->streamed, mat_rows(x, b * side + i, side - i), NULL, side - i);
            for (int j = 0; j < side; j += LANES) {
                hold(s->lanes, y, b * side + j, scale);
                dot(s->pairs, s->streamed, count, s->lanes, x.cols);
                for (int n = 0; n < count; n++)
                    store(row_of(square_of(out, b, side), i + n), j, s->pairs[n]);
            }
        }
    }
}

/* out = scale * square * rows, where the square may be transposed. */
static void weigh_rows(struct scratch *s, struct mat out, struct mat square, struct mat rows, float scale)
{
    for (int i = 0; i < out.rows; i += LANES) {
        clear(s->lanes, out.cols);
        for (int j = 0; j < rows.rows; j += CHUNK) {
            int left = rows.rows - j, count = MIN(CHUNK, left);
            stream(s->streamed, mat_rows(rows, j, left), NULL, left);
            if (!square.transposed)
                hold(s->pairs, mat_cols(square, j, count), i, 1);
            for (int n = 0; square.transposed && n < count; n++)
                s->pairs[n] = load_whole(row_of(square, j + n), i);
            mix(s->lanes, out.cols, splat(1), s->streamed, s->pairs, count);
        }
        put_back(out, i, s->lanes, splat(scale));
    }
}

void KERNEL(pair_scores_backward)(struct backend *be, struct mat dx, struct mat dy, struct mat dout,
                                  struct mat x, struct mat y, float scale)
{
    int side = x.rows / MAX(1, dout.rows);
#pragma omp parallel for num_threads(threads_for(be, x))
    for (int b = 0; b < dout.rows; b++) {
        struct mat square = square_of(dout, b, side);
        int first = b * side;
        weigh_rows(thread_scratch(be), mat_rows(dx, first, side), square, mat_rows(y, first, side), scale);
        weigh_rows(thread_scratch(be), mat_rows(dy, first, side), mat_t(square), mat_rows(x, first, side),
                   scale);
    }
}
