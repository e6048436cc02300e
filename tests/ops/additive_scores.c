/* Additive scores. */
#include "harness.h"

struct additive_twins {
    struct dx_cast left, right, weight, bias;
};

static struct additive_twins draw_additive(int runs, int longest, int width, int scores, struct additive *op)
{
    struct additive_twins t;
    t.left = random_twin(F32, runs, width, 1), t.right = random_twin(F32, longest, width, 1);
    t.weight = random_twin(F32, scores, width, 1), t.bias = random_twin(F32, 1, scores, 1);
    *op = (struct additive){t.left.mat, t.right.mat, t.weight.mat, t.bias.mat};
    return t;
}

void additive_scores_and_their_gradients(void)
{
    int runs = sized(200, 300), longest = sized(70, 32), width = sized(150, 128),
        scores = below(2) || rig.real ? 3 : 1 + below(MAX_ADDITIVE_SCORES),
        *first = draw_runs(runs, longest, 0);
    struct additive layer, gradient;
    struct additive_twins a = draw_additive(runs, longest, width, scores, &layer),
                          d = draw_additive(runs, longest, width, scores, &gradient);
    struct dx_cast out = random_twin(F32, first[runs], scores, 1),
                   dout = random_twin(F32, first[runs], scores, 1);
    memset(d.left.values, 0, sizeof(double) * runs * width);
    memset(d.right.values, 0, sizeof(double) * longest * width);
    for (int i = 0; i < runs; i++)
        for (int pair = first[i], place = 0; pair < first[i + 1]; pair++, place++)
            for (int k = 0; k < scores; k++) {
                AT(out, pair, k) = a.bias.values[k];
                d.bias.values[k] += AT(dout, pair, k);
                for (int c = 0; c < width; c++) {
                    double hidden = fmax(0, AT(a.left, i, c) + AT(a.right, place, c)),
                           dhidden = (hidden > 0) * AT(dout, pair, k) * AT(a.weight, k, c);
                    AT(out, pair, k) += AT(a.weight, k, c) * hidden;
                    AT(d.weight, k, c) += AT(dout, pair, k) * hidden;
                    AT(d.left, i, c) += dhidden, AT(d.right, place, c) += dhidden;
                }
            }
    struct mat list = list_of(I32, first, runs + 1);
    OP(additive_scores, out.mat, list, &layer);
    OP(additive_scores_backward, &gradient, dout.mat, list, &layer);
    AGREES(out, TIGHT), AGREES(d.left, TIGHT), AGREES(d.right, TIGHT);
    AGREES(d.weight, TIGHT), AGREES(d.bias, TIGHT);
}
