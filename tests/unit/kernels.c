/* The operations on rows and matrices, against plain loops in double precision. */
#include "rig.h"

static const double tight = 1e-5;

/* Mostly small, and now and then past the kernels' blocks. */
static int awkward(int large)
{
    return 1 + below(below(4) ? 40 : large);
}

/* Sets gradient = d(sum of upstream * f(x)) / dx by central differences, for an f that works row by row. */
static void differentiate(struct twin gradient, struct twin x, struct twin upstream,
                          void (*f)(double *out, const double *row, int cols, const void *context),
                          const void *context)
{
    double *out = scratch(upstream.cols, sizeof *out), step = 1e-5;
    for (int n = 0; n < x.rows; n++)
        for (int i = 0; i < x.cols; i++) {
            double kept = AT(x, n, i), sum = 0;
            for (int sign = -1; sign <= 1; sign += 2) {
                AT(x, n, i) = kept + sign * step;
                f(out, &AT(x, n, 0), upstream.cols, context);
                for (int j = 0; j < upstream.cols; j++)
                    sum += sign * out[j] * AT(upstream, n, j);
            }
            AT(x, n, i) = kept;
            AT(gradient, n, i) = sum / (2 * step);
        }
}

static struct mat operand(struct twin *t, enum dtype type, int rows, int cols)
{
    bool transposed = below(2);
    *t = random_twin(type, transposed ? cols : rows, transposed ? rows : cols, 1);
    return transposed ? mat_t(t->mat) : t->mat;
}

PROPERTY(matmul_sums_products_of_any_layout, 150)
{
    int m = awkward(900), n = awkward(m > 200 ? 60 : 300), count = 1 + below(2);
    enum dtype type = either_type();
    struct twin out = random_twin(either_type(), m, n, 1), other = random_twin(either_type(), m, n, 1);
    const struct twin *addend = (const struct twin *[]){NULL, &out, &other}[below(3)];
    for (long i = 0; i < (long)m * n; i++)
        out.values[i] = addend ? addend->values[i] : 0;

    struct product products[2];
    for (struct product *p = products; p < products + count; p++) {
        struct twin a, b;
        int depth = awkward(m * n > 5000 ? 300 : 2200);
        *p = (struct product){operand(&a, type, m, depth), operand(&b, either_type(), depth, n)};
        for (long i = 0; i < (long)depth * n; i++)
            b.values[i] = rounded(b.values[i], type);
        for (int i = 0; i < m; i++)
            for (int j = 0; j < n; j++)
                for (int k = 0; k < depth; k++)
                    AT(out, i, j) += 0.75 * (p->a.transposed ? AT(a, k, i) : AT(a, i, k)) *
                                     (p->b.transposed ? AT(b, j, k) : AT(b, k, j));
    }
    OP(matmul, out.mat, addend ? addend->mat : NO_MAT, 0.75f, products, count);
    AGREES(out, tight);
}

PROPERTY(rows_are_copied_gathered_scattered_and_zeroed, 30)
{
    int rows = awkward(500), cols = awkward(200), *index = scratch(rows, sizeof *index);
    for (int n = 0; n < rows; n++)
        index[n] = 2 * (rows - n) - 1 - below(2);
    struct mat list = list_of(I32, index, rows);
    struct twin table = random_twin(either_type(), 2 * rows, cols, 1),
                picked = random_twin(either_type(), rows, cols, 1);
    struct twin spread = random_twin(either_type(), 2 * rows, cols, 1),
                copy = random_twin(either_type(), rows, cols, 1);
    for (int n = 0; n < rows; n++)
        for (int i = 0; i < cols; i++) {
            AT(picked, n, i) = rounded(AT(table, index[n], i), picked.mat.type);
            AT(spread, index[n], i) = AT(copy, n, i) = AT(picked, n, i);
        }
    OP(gather, picked.mat, table.mat, list);
    OP(scatter, spread.mat, picked.mat, list);
    OP(copy, copy.mat, picked.mat);
    OP(zero, table.mat);
    memset(table.values, 0, sizeof(double) * 2 * rows * cols);
    AGREES(picked, 0), AGREES(spread, 0), AGREES(copy, 0), AGREES(table, 0);
}

static void plain_rmsnorm(double *out, const double *x, int cols, const void *context)
{
    const struct twin *weight = context;
    for (int group = 0; group < cols; group += weight->cols) {
        double squares = 0;
        for (int i = 0; i < weight->cols; i++)
            squares += x[group + i] * x[group + i];
        double scale = 1 / sqrt(squares / weight->cols + 0.01f);
        for (int i = 0; i < weight->cols; i++)
            out[group + i] = weight->values[i] * x[group + i] * scale;
    }
}

PROPERTY(rmsnorm_and_its_gradient, 20)
{
    int rows = awkward(400), width = 1 + awkward(70), cols = width * (1 + below(3));
    struct twin x = random_twin(either_type(), rows, cols, 2),
                weight = random_twin(either_type(), 1, width, 2);
    struct twin out = random_twin(either_type(), rows, cols, 1),
                dout = random_twin(either_type(), rows, cols, 1);
    struct twin dx = random_twin(either_type(), rows, cols, 1), addend = random_twin(F32, rows, cols, 1);
    bool adds = below(2);
    differentiate(dx, x, dout, plain_rmsnorm, &weight);
    for (int n = 0; n < rows; n++) {
        plain_rmsnorm(&AT(out, n, 0), &AT(x, n, 0), cols, &weight);
        for (int i = 0; adds && i < cols; i++)
            AT(dx, n, i) += AT(addend, n, i);
    }
    OP(rmsnorm, out.mat, x.mat, weight.mat, 0.01f);
    OP(rmsnorm_backward, dx.mat, adds ? addend.mat : NO_MAT, dout.mat, x.mat, weight.mat, 0.01f);
    AGREES(out, tight), AGREES(dx, tight);
}

static void plain_swiglu(double *out, const double *gate_up, int cols, const void *context)
{
    (void)context;
    for (int i = 0; i < cols; i++)
        out[i] = gate_up[i] / (1 + exp(-gate_up[i])) * gate_up[cols + i];
}

PROPERTY(swiglu_and_its_gradient, 16)
{
    int rows = awkward(500), cols = awkward(60);
    struct twin x = random_twin(either_type(), rows, 2 * cols, below(3) ? 4 : 150);
    struct twin dx = random_twin(either_type(), rows, 2 * cols, 1);
    struct twin out = random_twin(either_type(), rows, cols, 1),
                dout = random_twin(either_type(), rows, cols, 1);
    for (int n = 0; n < rows; n++)
        plain_swiglu(&AT(out, n, 0), &AT(x, n, 0), cols, NULL);
    differentiate(dx, x, dout, plain_swiglu, NULL);
    OP(swiglu, out.mat, x.mat);
    OP(swiglu_backward, dx.mat, dout.mat, x.mat);
    AGREES(out, tight), AGREES(dx, tight);
}

PROPERTY(rope_turns_each_half_against_the_other, 30)
{
    int rows = awkward(400), half = awkward(70), heads = 1 + below(4), direction = below(2) ? 1 : -1;
    int *position = scratch(rows, sizeof *position);
    struct twin turns = random_twin(F32, 50, 2 * half, 1),
                x = random_twin(either_type(), rows, 2 * half * heads, 1);
    for (int n = 0; n < rows; n++) {
        position[n] = below(50);
        for (int head = 0; head < x.cols; head += 2 * half)
            for (int i = 0; i < half; i++) {
                double cosine = AT(turns, position[n], i),
                       sine = direction * AT(turns, position[n], half + i);
                double a = AT(x, n, head + i), b = AT(x, n, head + half + i);
                AT(x, n, head + i) = a * cosine - b * sine;
                AT(x, n, head + half + i) = b * cosine + a * sine;
            }
    }
    OP(rope, x.mat, x.mat, turns.mat, list_of(I32, position, rows), direction);
    AGREES(x, tight);
}

PROPERTY(softmax_in_blocks_is_the_whole_softmax, 40)
{
    int rows = awkward(100), vocabulary = awkward(700), block = 1 + below(vocabulary), targets = 0;
    int *first = scratch(rows + 1, sizeof(int)), *best = scratch(rows, sizeof(int));
    int *token = scratch(3 * rows, sizeof(int)), *list = scratch(3 * rows, sizeof(int));
    for (int r = 0; r < rows; r++)
        first[r + 1] = targets += 1 + below(3);
    for (int i = 0; i < targets; i++)
        list[i] = targets - 1 - i, token[i] = below(vocabulary);
    struct twin logits = random_twin(F32, rows, vocabulary, below(2) ? 3 : 200);
    struct twin dlogits = random_twin(either_type(), rows, vocabulary, 0);
    struct twin logprob = random_twin(F32, 1, targets, 1), weight = random_twin(F32, 1, targets, 1);
    const struct softmax s = {vocabulary,
                              list_of(I32, token, targets),
                              list_of(I32, first, rows + 1),
                              list_of(I32, list, targets),
                              random_twin(F32, rows, 2, 1).mat,
                              list_of(I32, best, rows),
                              logprob.mat,
                              weight.mat};
    for (int v = 0; v < vocabulary; v += block)
        OP(softmax_scan, &s, mat_cols(logits.mat, v, MIN(block, vocabulary - v)), v);
    for (int v = 0; v < vocabulary; v += block) {
        int count = MIN(block, vocabulary - v);
        OP(softmax_backward, mat_cols(dlogits.mat, v, count), &s, mat_cols(logits.mat, v, count), v);
    }
    OP(download, best, s.best);

    for (int r = 0; r < rows; r++) {
        double total = 0;
        for (int v = 0; v < vocabulary; v++) {
            total += exp(AT(logits, r, v));
            CHECK(AT(logits, r, v) < AT(logits, r, best[r]) ||
                  (v >= best[r] && AT(logits, r, v) == AT(logits, r, best[r])));
        }
        for (const int *t = list + first[r]; t < list + first[r + 1]; t++) {
            logprob.values[*t] = AT(logits, r, token[*t]) - log(total);
            for (int v = 0; v < vocabulary; v++)
                AT(dlogits, r, v) += weight.values[*t] * ((v == token[*t]) - exp(AT(logits, r, v)) / total);
        }
    }
    AGREES(logprob, tight), AGREES(dlogits, 2 * tight);
}

PROPERTY(a_nan_among_the_logits_is_not_lost, 20)
{
    int vocabulary = 1 + awkward(100);
    struct twin logits = random_twin(F32, 1, vocabulary, 1), logprob = random_twin(F32, 1, 1, 1);
    logits.values[1 + below(vocabulary - 1)] = NAN;
    twin_upload(logits);
    const int zero_one[] = {0, 1};
    OP(softmax_scan,
       &(struct softmax){vocabulary, list_of(I32, zero_one, 1), list_of(I32, zero_one, 2),
                         list_of(I32, zero_one, 1), random_twin(F32, 1, 2, 1).mat, list_of(I32, zero_one, 1),
                         logprob.mat, NO_MAT},
       logits.mat, 0);
    float got;
    OP(download, &got, logprob.mat);
    CHECK(isnan(got));
}

/* Two examples: one with three answers of 2, 1 and 3 tokens, and one with a single answer of 2. */
static const int first_answer[] = {0, 3, 4}, first_target[] = {0, 2, 3, 6, 8};
static const float teacher[] = {0.75f, 0.25f, 0, 1}, best_weight[] = {0.125f, 0.5f};

static void plain_policy(double *loss, const double *logprob, int cols, const void *context)
{
    (void)cols, (void)context;
    double s[] = {logprob[0] + logprob[1], logprob[2], logprob[3] + logprob[4] + logprob[5]};
    double total = exp(s[0] / 2) + exp(s[1] / 2) + exp(s[2] / 2);
    *loss = -0.125 * s[0] - 0.5 * (logprob[6] + logprob[7]);
    for (int i = 0; i < 2; i++)
        *loss += 0.25 * teacher[i] * log(teacher[i] / (exp(s[i] / 2) / total));
}

PROPERTY(policy_loss_and_its_gradient, 5)
{
    struct twin logprob = random_twin(F32, 1, 8, 9), weight = random_twin(F32, 1, 8, 1),
                loss = random_twin(F32, 1, 1, 1);
    const struct policy policy = {list_of(I32, first_answer, 3),
                                  list_of(I32, first_target, 5),
                                  list_of(F32, teacher, 4),
                                  list_of(F32, best_weight, 2),
                                  0.25f,
                                  2};
    OP(policy_loss, loss.mat, weight.mat, logprob.mat, &policy);
    double added;
    plain_policy(&added, logprob.values, 1, NULL);
    loss.values[0] += added;
    differentiate(weight, logprob, (struct twin){.values = &(double){1}, 1, 1}, plain_policy, NULL);
    AGREES(loss, tight), AGREES(weight, tight);
}

PROPERTY(adamw_and_the_sum_of_squares, 12)
{
    int count = awkward(200000);
    struct twin value = random_twin(F32, 1, count, 1), gradient = random_twin(F32, 1, count, 1);
    struct twin m = random_twin(F32, 1, count, 1), v = random_twin(F32, 1, count, 1),
                sum = random_twin(F32, 1, 1, 1);
    for (int i = 0; i < count; i++)
        v.values[i] = fabs(v.values[i]);
    twin_upload(v);
    const struct adamw s = {0.1f, 0.9f, 0.99f, 0.01f, 0.3f, 0.19f, 0.02f, 0.5f};
    sum.values[0] = 0;
    for (int i = 0; i < count; i++) {
        double g = gradient.values[i] * s.gradient_scale;
        sum.values[0] += gradient.values[i] * gradient.values[i];
        m.values[i] = s.beta1 * m.values[i] + (1 - s.beta1) * g;
        v.values[i] = s.beta2 * v.values[i] + (1 - s.beta2) * g * g;
        value.values[i] *= 1 - s.rate * s.decay;
        value.values[i] -=
            s.rate * m.values[i] / s.correction1 / (sqrt(v.values[i] / s.correction2) + s.epsilon);
    }
    OP(sum_squares, sum.mat, gradient.mat);
    OP(adamw, value.mat, m.mat, v.mat, gradient.mat, &s);
    AGREES(sum, tight), AGREES(value, tight), AGREES(m, tight), AGREES(v, tight);
}

int main(void)
{
    for (int i = 0; cpu_kernels(i); i++)
        printf("# this processor runs the %s kernels\n", cpu_kernels(i));
    RUN(matmul_sums_products_of_any_layout);
    RUN(rows_are_copied_gathered_scattered_and_zeroed);
    RUN(rmsnorm_and_its_gradient);
    RUN(swiglu_and_its_gradient);
    RUN(rope_turns_each_half_against_the_other);
    RUN(softmax_in_blocks_is_the_whole_softmax);
    RUN(a_nan_among_the_logits_is_not_lost);
    RUN(policy_loss_and_its_gradient);
    RUN(adamw_and_the_sum_of_squares);
    return tests_status();
}
