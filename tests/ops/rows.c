/* The operations that take each row by itself. Gradients are central differences of the forward loops. */
#include "rig.h"

static const float epsilon = 0.01f;
static const double nudge = 1e-5;

void rows_are_copied_gathered_scattered_and_zeroed(void)
{
    int rows = sized(500, ROWS), cols = sized(200, WIDTH), *index = scratch(rows, sizeof *index);
    for (int n = 0; n < rows; n++)
        index[n] = 2 * (rows - n) - 1 - below(2);
    struct mat list = list_of(I32, index, rows);
    struct dx_cast table = random_twin(either_type(), 2 * rows, cols, 1);
    struct dx_cast picked = random_twin(either_type(), rows, cols, 1);
    struct dx_cast spread = random_twin(either_type(), 2 * rows, cols, 1);
    struct dx_cast copy = random_twin(either_type(), rows, cols, 1);
    for (int n = 0; n < rows; n++)
        for (int i = 0; i < cols; i++) {
            AT(picked, n, i) = rounded(AT(table, index[n], i), picked.mat.type);
            AT(spread, index[n], i) = AT(copy, n, i) = AT(picked, n, i);
        }
    OP(gather, picked.mat, table.mat, list);
    OP(scatter, spread.mat, picked.mat, list);
    OP(copy, &(struct mat_copy){copy.mat, picked.mat}, 1);
    OP(zero, table.mat);
    memset(table.values, 0, sizeof(double) * 2 * rows * cols);
    AGREES(picked, 0), AGREES(spread, 0), AGREES(copy, 0), AGREES(table, 0);
}

/* The real tables are a board's pieces, and one too large for CUDA's scratch to hold twice. */
void rows_are_added_by_an_index_that_repeats(void)
{
    int rows = sized(3000, rig.real == 1 ? BOARDS * SQUARES : 100),
        entries = sized(70, rig.real == 1 ? 16 : 2100);
    int cols = sized(100, rig.real == 1 ? BOARD_WIDTH : WIDTH), *index = scratch(rows, sizeof *index);
    struct dx_cast table = random_twin(either_type(), entries, cols, 1),
                   picked = random_twin(F32, rows, cols, 1);
    struct dx_cast in = random_twin(either_type(), rows, cols, 1), sums = random_twin(F32, entries, cols, 1);
    for (int n = 0; n < rows; n++) {
        index[n] = below(2) ? entries - 1 : below(entries);
        for (int i = 0; i < cols; i++) {
            AT(picked, n, i) += AT(table, index[n], i);
            AT(sums, index[n], i) += AT(in, n, i);
        }
    }
    struct mat list = list_of(I32, index, rows);
    OP(gather_add, picked.mat, table.mat, list);
    OP(scatter_add, sums.mat, in.mat, list);
    AGREES(picked, TIGHT), AGREES(sums, TIGHT);
}

/* The first, which has gaps between its rows, goes to the host and back before. */
void many_matrices_are_copied_at_once(void)
{
    int count = rig.real ? 70 : 1 + below(150);
    struct dx_cast *twins = scratch(count, sizeof *twins);
    struct mat_copy *transfers = scratch(count, sizeof *transfers);
    for (int i = 0; i < count; i++) {
        int rows = sized(20, RANK), cols = sized(300, i % 2 ? WIDTH : MLP);
        struct dx_cast from = random_twin(F32, rows, cols, 1);
        twins[i] = random_twin(either_type(), rows, cols, 1);
        twins[i].values = from.values;
        transfers[i] = (struct mat_copy){twins[i].mat, from.mat};
    }
    struct mat first = transfers->from;
    float *dense = scratch(mat_bytes(first), 1);
    fetch(dense, first);
    OP(zero, first);
    OP(upload, first, dense);
    OP(copy, transfers, count);
    for (int i = 0; i < count && AGREES(twins[i], 0); i++)
        ;
}

/* Sets out to the norm of x, and dx to the gradient of sum(dout * out). */
static void plain_norm(double *out, double *dx, const double *dout, const double *x, const double *weight,
                       int count)
{
    double squares = 0, along = 0;
    for (int i = 0; i < count; i++)
        squares += x[i] * x[i], along += dout[i] * weight[i] * x[i];
    for (int i = 0; i < count; i++) {
        out[i] = weight[i] * x[i] / sqrt(squares / count + epsilon);
        dx[i] = 0;
        for (int sign = -1; sign <= 1; sign += 2) {
            double step = sign * nudge, moved_squares = squares + step * (2 * x[i] + step);
            dx[i] +=
                (along + dout[i] * weight[i] * step) / sqrt(moved_squares / count + epsilon) / (2 * step);
        }
    }
}

static void centre(double *x, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += x[i];
    for (int i = 0; i < count; i++)
        x[i] -= sum / count;
}

/* Makes an output the same memory as an input. */
static void in_place(struct dx_cast *out, struct dx_cast in)
{
    out->mat = in.mat, out->whole = in.whole;
}

/* Centring is linear and symmetric, so it is its own backward pass. Its rows are far from 0, where a variance
 * taken as a difference of squares would show. */
static void check_norm(bool centred, int rows, int cols)
{
    struct dx_cast x = random_twin(either_type(), rows, cols, 2),
                   weight = random_twin(either_type(), 1, cols, 2);
    struct dx_cast out = random_twin(either_type(), rows, cols, 1),
                   dout = random_twin(either_type(), rows, cols, 1);
    struct dx_cast dx = random_twin(either_type(), rows, cols, 1), dx_cast = random_twin(BF16, rows, cols, 1);
    struct dx_cast addend = random_twin(F32, rows, cols, 1), dweight = random_twin(F32, 1, cols, 1);
    bool adds = below(2), has_symmetry = below(2);
    for (long i = 0; centred && i < (long)rows * cols; i++)
        x.values[i] += 10;
    twin_upload(x);
    for (int n = 0; n < rows; n++) {
        if (centred)
            centre(&AT(x, n, 0), cols);
        plain_norm(&AT(out, n, 0), &AT(dx, n, 0), &AT(dout, n, 0), &AT(x, n, 0), weight.values, cols);
        if (centred)
            centre(&AT(dx, n, 0), cols);
        for (int i = 0; i < cols; i++) {
            AT(dx, n, i) += adds ? AT(addend, n, i) : 0;
            dweight.values[i] += AT(dout, n, i) * AT(out, n, i) / weight.values[i];
        }
    }
    if (below(2))
        in_place(&dx, adds ? addend : dout);
    dx_cast.values = has_symmetry ? dx.values : dx_cast.values;
    struct mat twin_mat = has_symmetry ? dx_cast.mat : NO_MAT, addend_mat = adds ? addend.mat : NO_MAT;
    if (centred) {
        OP(layernorm, out.mat, x.mat, weight.mat, epsilon);
        OP(layernorm_backward, dx.mat, twin_mat, dweight.mat, addend_mat, dout.mat, x.mat, weight.mat,
           epsilon);
        AGREES(dweight, TIGHT);
    } else {
        OP(rmsnorm, out.mat, x.mat, weight.mat, epsilon);
        OP(rmsnorm_backward, dx.mat, twin_mat, addend_mat, dout.mat, x.mat, weight.mat, epsilon);
    }
    AGREES(out, TIGHT), AGREES(dx, TIGHT), AGREES(dx_cast, TIGHT);
}

void rmsnorm_and_its_gradient(void)
{
    int rows = sized(100, ROWS);
    check_norm(false, rows, 1 + sized(rows > 40 ? 600 : 5000, WIDTH - 1));
}

void layernorm_and_its_gradients(void)
{
    int rows = sized(300, BOARDS * SQUARES);
    check_norm(true, rows, 1 + sized(rows > 40 ? 300 : 5000, BOARD_WIDTH - 1));
}

void dropout_keeps_its_share_and_the_mean(void)
{
    int rows = sized(300, ROWS), cols = sized(300, WIDTH / 2), place = below(3);
    struct random_dropout d = random_dropout(below(6) || rig.real ? 0.1f * (float)(1 + below(6)) : 0);
    struct dx_cast x = random_twin(either_type(), rows, cols, 1),
                   addend = random_twin(either_type(), rows, cols, 1);
    struct dx_cast out = random_twin(either_type(), rows, cols, 1);
    bool adds = below(2);
    double gains = 0, count = (double)rows * cols;
    for (int n = 0; n < rows; n++)
        for (int i = 0; i < cols; i++) {
            gains += dropout_gain(&d, n, i);
            AT(out, n, i) = (adds ? AT(addend, n, i) : 0) + dropout_gain(&d, n, i) * AT(x, n, i);
        }
    CHECK(fabs(gains - count) <= 4 * sqrt(count * d.op.rate / (1 - d.op.rate)));
    if (place)
        in_place(&out, place == 1 ? x : addend);
    OP(dropout, out.mat, adds ? addend.mat : NO_MAT, x.mat, &d.op);
    AGREES(out, TIGHT);
}

static void plain_turn(double *head, const double *rope_table, int half, int direction)
{
    for (int i = 0; i < half; i++) {
        double a = head[i], b = head[half + i], cosine = rope_table[i],
               sine = direction * rope_table[half + i];
        head[i] = a * cosine - b * sine;
        head[half + i] = b * cosine + a * sine;
    }
}

/* The backward pass is in place, as the model has it. A turn is linear, so its gradient is its transpose. */
void rope_and_its_gradient(void)
{
    int rows = sized(200, ROWS),
        half = below(4) || rig.real ? sized(MAX_HEAD_DIM / 2, HEAD_DIM / 2) : 8 * (1 + below(16));
    int dim = 2 * half, cols = dim * sized(4, HEADS + KEY_HEADS), *position = scratch(rows, sizeof *position);
    bool norms = below(2) || rig.real;
    struct dx_cast rope_table = random_twin(F32, 50, dim, 1), weight = random_twin(F32, 1, cols, 2);
    struct dx_cast x = random_twin(either_type(), rows, cols, 1),
                   out = random_twin(either_type(), rows, cols, 1);
    struct dx_cast dx = random_twin(either_type(), rows, cols, 1);
    for (int n = 0; n < rows; n++) {
        position[n] = below(50);
        for (int at = 0; at < cols; at += dim) {
            double dnormed[MAX_HEAD_DIM];
            plain_turn(&AT(dx, n, at), &AT(rope_table, position[n], 0), half, -1);
            memcpy(dnormed, &AT(dx, n, at), dim * sizeof(double));
            memcpy(&AT(out, n, at), &AT(x, n, at), dim * sizeof(double));
            if (norms)
                plain_norm(&AT(out, n, at), &AT(dx, n, at), dnormed, &AT(x, n, at), weight.values + at, dim);
            plain_turn(&AT(out, n, at), &AT(rope_table, position[n], 0), half, 1);
        }
    }
    const struct rope_params rotary = {rope_table.mat, list_of(I32, position, rows),
                                       norms ? weight.mat : NO_MAT, epsilon};
    OP(rope, out.mat, x.mat, &rotary);
    OP(rope_backward, dx.mat, dx.mat, x.mat, &rotary);
    AGREES(out, TIGHT), AGREES(dx, TIGHT);
}

static double silu(double x)
{
    return x / (1 + exp(-x));
}

void swiglu_and_its_gradient(void)
{
    int rows = sized(500, ROWS), cols = below(3) || rig.real ? sized(60, MLP) : 8 * sized(8, 0);
    double scale = below(3) ? 4 : 150;
    struct dx_cast x = random_twin(either_type(), rows, 2 * cols, scale),
                   dx = random_twin(either_type(), rows, 2 * cols, 1);
    struct dx_cast out = random_twin(either_type(), rows, cols, 1),
                   dout = random_twin(either_type(), rows, cols, 1);
    for (int n = 0; n < rows; n++)
        for (int i = 0; i < cols; i++) {
            double gate = AT(x, n, i), up = AT(x, n, cols + i);
            AT(out, n, i) = silu(gate) * up;
            AT(dx, n, i) = AT(dout, n, i) * up * (silu(gate + nudge) - silu(gate - nudge)) / (2 * nudge);
            AT(dx, n, cols + i) = AT(dout, n, i) * silu(gate);
        }
    OP(swiglu, out.mat, x.mat);
    OP(swiglu_backward, dx.mat, dout.mat, x.mat);
    AGREES(out, TIGHT), AGREES(dx, TIGHT);
}

static double gelu(double x)
{
    return x * (1 + erf(x / sqrt(2))) / 2;
}

void gelu_and_its_gradient(void)
{
    int rows = sized(500, ROWS), cols = sized(200, 2 * BOARD_WIDTH);
    double scale = below(3) ? 4 : 150;
    struct dx_cast x = random_twin(either_type(), rows, cols, scale),
                   dx = random_twin(either_type(), rows, cols, 1);
    struct dx_cast out = random_twin(either_type(), rows, cols, 1),
                   dout = random_twin(either_type(), rows, cols, 1);
    for (long i = 0; i < (long)rows * cols; i++) {
        out.values[i] = gelu(x.values[i]);
        dx.values[i] = dout.values[i] * (gelu(x.values[i] + nudge) - gelu(x.values[i] - nudge)) / (2 * nudge);
    }
    if (below(2))
        in_place(&dx, dout);
    OP(gelu, out.mat, x.mat);
    OP(gelu_backward, dx.mat, dout.mat, x.mat);
    AGREES(out, TIGHT), AGREES(dx, TIGHT);
}

void relu_and_its_gradient(void)
{
    int rows = sized(500, ROWS), cols = sized(200, HEAD_DIM);
    struct dx_cast y = random_twin(either_type(), rows, cols, 1),
                   dx = random_twin(either_type(), rows, cols, 1);
    for (long i = 0; i < (long)rows * cols; i++) {
        y.values[i] = fmax(y.values[i], 0);
        dx.values[i] *= y.values[i] > 0;
    }
    OP(relu, y.mat, y.mat);
    OP(relu_backward, dx.mat, dx.mat, y.mat);
    AGREES(y, 0), AGREES(dx, 0);
}
