/* The scores of pairs of rows. */
#include "harness.h"

void pair_scores_and_their_gradients(void)
{
    int groups = sized(4, 9), period = QUERY_BLOCK * sized(5, SQUARES / QUERY_BLOCK);
    int rows = groups * period, dim = sized(MAX_HEAD_DIM, BOARD_WIDTH);
    struct dx_cast x = random_twin(either_type(), rows, dim, 1), y = random_twin(either_type(), rows, dim, 1);
    struct dx_cast dx = random_twin(either_type(), rows, dim, 1),
                   dy = random_twin(either_type(), rows, dim, 1);
    struct dx_cast out = random_twin(either_type(), groups, period * period, 1);
    struct dx_cast dout = random_twin(either_type(), groups, period * period, 1);
    struct dx_cast *outputs[] = {&out, &dx, &dy};
    for (int i = 0; i < 3; i++)
        outputs[i]->values = scratch((size_t)outputs[i]->rows * outputs[i]->cols, sizeof(double));
    for (int group = 0; group < groups; group++)
        for (int pair = 0; pair < period * period; pair++) {
            int i = group * period + pair / period, j = group * period + pair % period;
            for (int d = 0; d < dim; d++) {
                AT(out, group, pair) += 0.75 * AT(x, i, d) * AT(y, j, d);
                AT(dx, i, d) += 0.75 * AT(dout, group, pair) * AT(y, j, d);
                AT(dy, j, d) += 0.75 * AT(dout, group, pair) * AT(x, i, d);
            }
        }
    OP(pair_scores, out.mat, x.mat, y.mat, 0.75f);
    OP(pair_scores_backward, dx.mat, dy.mat, dout.mat, x.mat, y.mat, 0.75f);
    AGREES(out, TIGHT), AGREES(dx, TIGHT), AGREES(dy, TIGHT);
}
