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
    struct twin table = random_twin(either_type(), 2 * rows, cols, 1);
    struct twin picked = random_twin(either_type(), rows, cols, 1);
    struct twin spread = random_twin(either_type(), 2 * rows, cols, 1);
    struct twin copy = random_twin(either_type(), rows, cols, 1);
    for (int n = 0; n < rows; n++)
        for (int i = 0; i < cols; i++) {
            AT(picked, n, i) = rounded(AT(table, index[n], i), picked.mat.type);
            AT(spread, index[n], i) = AT(copy, n, i) = AT(picked, n, i);
        }
    OP(gather, picked.mat, table.mat, list);
    OP(scatter, spread.mat, picked.mat, list);
    OP(copy, &(struct transfer){copy.mat, picked.mat}, 1);
    OP(zero, table.mat);
    memset(table.values, 0, sizeof(double) * 2 * rows * cols);
    AGREES(picked, 0), AGREES(spread, 0), AGREES(copy, 0), AGREES(table, 0);
}

/* The first, which has gaps between its rows, goes to the host and back before. */
void many_matrices_are_copied_at_once(void)
{
    int count = rig.real ? 70 : 1 + below(150);
    struct twin *twins = scratch(count, sizeof *twins);
    struct transfer *transfers = scratch(count, sizeof *transfers);
    for (int i = 0; i < count; i++) {
        int rows = sized(20, RANK), cols = sized(300, i % 2 ? WIDTH : MLP);
        struct twin from = random_twin(F32, rows, cols, 1);
        twins[i] = random_twin(either_type(), rows, cols, 1);
        twins[i].values = from.values;
        transfers[i] = (struct transfer){twins[i].mat, from.mat};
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

void rmsnorm_and_its_gradient(void)
{
    int rows = sized(100, ROWS), cols = 1 + sized(rows > 40 ? 600 : 5000, WIDTH - 1);
    struct twin x = random_twin(either_type(), rows, cols, 2),
                weight = random_twin(either_type(), 1, cols, 2);
    struct twin out = random_twin(either_type(), rows, cols, 1),
                dout = random_twin(either_type(), rows, cols, 1);
    struct twin dx = random_twin(either_type(), rows, cols, 1), twin = random_twin(BF16, rows, cols, 1);
    struct twin addend = random_twin(F32, rows, cols, 1);
    bool adds = below(2), has_twin = below(2);
    for (int n = 0; n < rows; n++) {
        plain_norm(&AT(out, n, 0), &AT(dx, n, 0), &AT(dout, n, 0), &AT(x, n, 0), weight.values, cols);
        for (int i = 0; adds && i < cols; i++)
            AT(dx, n, i) += AT(addend, n, i);
    }
    dx.mat = adds && below(2) ? addend.mat : dx.mat;
    dx.whole = dx.mat.data == addend.mat.data ? addend.whole : dx.whole;
    twin.values = has_twin ? dx.values : twin.values;
    OP(rmsnorm, out.mat, x.mat, weight.mat, epsilon);
    OP(rmsnorm_backward, dx.mat, has_twin ? twin.mat : NO_MAT, adds ? addend.mat : NO_MAT, dout.mat, x.mat,
       weight.mat, epsilon);
    AGREES(out, TIGHT), AGREES(dx, TIGHT), AGREES(twin, TIGHT);
}

static void plain_turn(double *head, const double *turns, int half, int direction)
{
    for (int i = 0; i < half; i++) {
        double a = head[i], b = head[half + i], cosine = turns[i], sine = direction * turns[half + i];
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
    struct twin turns = random_twin(F32, 50, dim, 1), weight = random_twin(F32, 1, cols, 2);
    struct twin x = random_twin(either_type(), rows, cols, 1),
                out = random_twin(either_type(), rows, cols, 1);
    struct twin dx = random_twin(either_type(), rows, cols, 1);
    for (int n = 0; n < rows; n++) {
        position[n] = below(50);
        for (int at = 0; at < cols; at += dim) {
            double dnormed[MAX_HEAD_DIM];
            plain_turn(&AT(dx, n, at), &AT(turns, position[n], 0), half, -1);
            memcpy(dnormed, &AT(dx, n, at), dim * sizeof(double));
            memcpy(&AT(out, n, at), &AT(x, n, at), dim * sizeof(double));
            if (norms)
                plain_norm(&AT(out, n, at), &AT(dx, n, at), dnormed, &AT(x, n, at), weight.values + at, dim);
            plain_turn(&AT(out, n, at), &AT(turns, position[n], 0), half, 1);
        }
    }
    const struct rotary rotary = {turns.mat, list_of(I32, position, rows), norms ? weight.mat : NO_MAT,
                                  epsilon};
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
    struct twin x = random_twin(either_type(), rows, 2 * cols, scale),
                dx = random_twin(either_type(), rows, 2 * cols, 1);
    struct twin out = random_twin(either_type(), rows, cols, 1),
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
