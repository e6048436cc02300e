/* Dropout, SwiGLU, GELU and ReLU. The reference gradients of SiLU and GELU are central differences. */
#include "harness.h"

static const double delta = 1e-5;

void dropout_keeps_the_right_elements_and_the_mean(void)
{
    int rows = pick_size(300, ROWS), cols = pick_size(300, WIDTH / 2), aliasing = below(3);
    struct random_dropout d = random_dropout(below(6) || harness.real ? 0.1f * (float)(1 + below(6)) : 0);
    struct test_mat x = random_mat(random_type(), rows, cols, 1),
                    addend = random_mat(random_type(), rows, cols, 1);
    struct test_mat out = random_mat(random_type(), rows, cols, 1);
    bool adds = below(2);
    double factor_sum = 0, count = (double)rows * cols;
    for (int n = 0; n < rows; n++)
        for (int i = 0; i < cols; i++) {
            factor_sum += dropout_factor(&d, n, i);
            AT(out, n, i) = (adds ? AT(addend, n, i) : 0) + dropout_factor(&d, n, i) * AT(x, n, i);
        }
    CHECK(fabs(factor_sum - count) <= 4 * sqrt(count * d.op.rate / (1 - d.op.rate)));
    if (aliasing)
        in_place(&out, aliasing == 1 ? x : addend);
    OP(dropout, out.mat, adds ? addend.mat : NO_MAT, x.mat, &d.op);
    AGREES(out, TIGHT);
}

static double silu(double x)
{
    return x / (1 + exp(-x));
}

void swiglu_and_its_gradient(void)
{
    int rows = pick_size(500, ROWS),
        cols = below(3) || harness.real ? pick_size(60, MLP) : 8 * pick_size(8, 0);
    double scale = below(3) ? 4 : 150;
    struct test_mat x = random_mat(random_type(), rows, 2 * cols, scale),
                    dx = random_mat(random_type(), rows, 2 * cols, 1);
    struct test_mat out = random_mat(random_type(), rows, cols, 1),
                    dout = random_mat(random_type(), rows, cols, 1);
    for (int n = 0; n < rows; n++)
        for (int i = 0; i < cols; i++) {
            double gate = AT(x, n, i), up = AT(x, n, cols + i);
            AT(out, n, i) = silu(gate) * up;
            AT(dx, n, i) = AT(dout, n, i) * up * (silu(gate + delta) - silu(gate - delta)) / (2 * delta);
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
    int rows = pick_size(500, ROWS), cols = pick_size(200, 2 * BOARD_WIDTH);
    double scale = below(3) ? 4 : 150;
    struct test_mat x = random_mat(random_type(), rows, cols, scale),
                    dx = random_mat(random_type(), rows, cols, 1);
    struct test_mat out = random_mat(random_type(), rows, cols, 1),
                    dout = random_mat(random_type(), rows, cols, 1);
    for (long i = 0; i < (long)rows * cols; i++) {
        out.values[i] = gelu(x.values[i]);
        dx.values[i] = dout.values[i] * (gelu(x.values[i] + delta) - gelu(x.values[i] - delta)) / (2 * delta);
    }
    if (below(2))
        in_place(&dx, dout);
    OP(gelu, out.mat, x.mat);
    OP(gelu_backward, dx.mat, dout.mat, x.mat);
    AGREES(out, TIGHT), AGREES(dx, TIGHT);
}

void relu_and_its_gradient(void)
{
    int rows = pick_size(500, ROWS), cols = pick_size(200, HEAD_DIM);
    struct test_mat y = random_mat(random_type(), rows, cols, 1),
                    dx = random_mat(random_type(), rows, cols, 1);
    for (long i = 0; i < (long)rows * cols; i++) {
        y.values[i] = fmax(y.values[i], 0);
        dx.values[i] *= y.values[i] > 0;
    }
    OP(relu, y.mat, y.mat);
    OP(relu_backward, dx.mat, dx.mat, y.mat);
    AGREES(y, 0), AGREES(dx, 0);
}
