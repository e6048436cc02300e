/* GRU. */
#include "harness.h"

/* Of a's three thirds, b's three, and the state. */
static double gru(const double at[7])
{
    double reset = 1 / (1 + exp(-at[0] - at[3])), update = 1 / (1 + exp(-at[1] - at[4]));
    return (1 - update) * tanh(at[2] + reset * at[5]) + update * at[6];
}

static double gru_slope(double at[7], int along)
{
    const double nudge = 1e-6, centre = at[along];
    at[along] = centre + nudge;
    double above = gru(at);
    at[along] = centre - nudge;
    double slope = (above - gru(at)) / (2 * nudge);
    at[along] = centre;
    return slope;
}

void gru_and_its_gradients(void)
{
    int inputs = sized(100, 150), cols = below(3) || rig.real ? sized(60, HEAD_DIM) : 8 * sized(8, 0),
        *first = draw_runs(inputs, 1 + below(4), below(5)), rows = first[inputs];
    struct dx_cast a = random_twin(either_type(), inputs, 3 * cols,
                                   below(3) || inputs * cols < 300 ? 3 : 100),
                   b = random_twin(either_type(), rows, 3 * cols, 3),
                   x = random_twin(either_type(), rows, cols, 1);
    struct dx_cast out = random_twin(either_type(), rows, cols, 1),
                   d = random_twin(either_type(), rows, cols, 1);
    for (int cell = 0; cell < inputs * cols; cell++) {
        int input = cell / cols, i = cell % cols;
        double at[7];
        for (int k = 0; k < 3; k++)
            at[k] = AT(a, input, k * cols + i), AT(a, input, k * cols + i) = 0;
        for (int n = first[input]; n < first[input + 1]; n++) {
            for (int k = 0; k < 3; k++)
                at[3 + k] = AT(b, n, k * cols + i);
            at[6] = AT(x, n, i), AT(out, n, i) = gru(at);
            for (int k = 0; k < 3; k++) {
                AT(a, input, k * cols + i) += AT(d, n, i) * gru_slope(at, k);
                AT(b, n, k * cols + i) = AT(d, n, i) * gru_slope(at, 3 + k);
            }
            AT(d, n, i) *= gru_slope(at, 6);
        }
    }
    struct mat list = list_of(I32, first, inputs + 1);
    OP(gru, out.mat, a.mat, list, b.mat, x.mat);
    OP(gru_backward, a.mat, list, b.mat, d.mat, x.mat);
    AGREES(out, TIGHT), AGREES(a, TIGHT), AGREES(b, TIGHT), AGREES(d, TIGHT);
}
