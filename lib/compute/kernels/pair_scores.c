/* pair_scores: a batched x y^T, for B groups of P rows with D elements each. The threads divide the groups,
 * and each group is a small product (small_products.h). The backward pass is dx = scale * dout y and dy =
 * scale * dout^T x. */
#include "compute/kernels/small_products.h"

struct scratch {
    row_block lanes;
    chunk streamed;
    vec pairs[CHUNK];
};

/* Row b of a (B, P*P) matrix, viewed as (P,P). */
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
            load_chunk(s->streamed, mat_rows(x, b * side + i, side - i), NULL, side - i);
            for (int j = 0; j < side; j += LANES) {
                load_transposed(s->lanes, y, b * side + j, scale);
                chunk_dots(s->pairs, s->streamed, count, s->lanes, x.cols);
                for (int n = 0; n < count; n++)
                    store(row_of(square_of(out, b, side), i + n), j, s->pairs[n]);
            }
        }
    }
}

/* out = scale * square * rows, where the square may be transposed. */
static void multiply_square(struct scratch *s, struct mat out, struct mat square, struct mat rows,
                            float scale)
{
    for (int i = 0; i < out.rows; i += LANES) {
        clear_block(s->lanes, out.cols);
        for (int j = 0; j < rows.rows; j += CHUNK) {
            int left = rows.rows - j, count = MIN(CHUNK, left);
            load_chunk(s->streamed, mat_rows(rows, j, left), NULL, left);
            if (!square.transposed)
                load_transposed(s->pairs, mat_cols(square, j, count), i, 1);
            for (int n = 0; square.transposed && n < count; n++)
                s->pairs[n] = load_unchecked(row_of(square, j + n), i);
            add_weighted_chunk(s->lanes, out.cols, splat(1), s->streamed, s->pairs, count);
        }
        store_transposed(out, i, s->lanes, splat(scale));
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
        multiply_square(thread_scratch(be), mat_rows(dx, first, side), square, mat_rows(y, first, side),
                        scale);
        multiply_square(thread_scratch(be), mat_rows(dy, first, side), mat_t(square),
                        mat_rows(x, first, side), scale);
    }
}
