/* Elementwise. */
#include "harness.h"

static const double nudge = 1e-5;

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
