/* Operations over runs of rows. */
#include "rig.h"

/* The first is the longest. */
static int *draw_runs(int count, int longest, int start)
{
    int *first = scratch(count + 1, sizeof(int));
    first[0] = start;
    for (int i = 0; i < count; i++)
        first[i + 1] = first[i] + (i ? 1 + below(longest) : longest);
    return first;
}

struct runs {
    int heads, dim, *first, *members;
    struct dx_cast q, table, places, shares, out, dout, dq, dtable, dplaces;
};

static void attend(const struct runs *r, int query, int head)
{
    int first = r->first[query], count = r->first[query + 1] - first, width = r->q.cols;
    const int *rows = r->members + first;
    double scale = 1 / sqrt(r->dim), share[MAX_SEGMENT], dshare[MAX_SEGMENT], sum = 0, mean = 0;
    for (int j = 0; j < count; j++) {
        double score = dshare[j] = 0;
        for (int c = head * r->dim; c < (head + 1) * r->dim; c++) {
            score += AT(r->q, query, c) * (AT(r->table, rows[j], c) + AT(r->places, j, c));
            dshare[j] +=
                AT(r->dout, query, c) * (AT(r->table, rows[j], width + c) + AT(r->places, j, width + c));
        }
        sum += share[j] = exp(score * scale);
    }
    for (int j = 0; j < count; j++)
        mean += (AT(r->shares, head, first + j) = share[j] /= sum) * dshare[j];
    for (int c = head * r->dim; c < (head + 1) * r->dim; c++) {
        AT(r->out, query, c) = AT(r->dq, query, c) = 0;
        for (int j = 0; j < count; j++) {
            double dscore = share[j] * (dshare[j] - mean) * scale;
            double dkey = dscore * AT(r->q, query, c), dvalue = share[j] * AT(r->dout, query, c);
            AT(r->out, query, c) +=
                share[j] * (AT(r->table, rows[j], width + c) + AT(r->places, j, width + c));
            AT(r->dq, query, c) += dscore * (AT(r->table, rows[j], c) + AT(r->places, j, c));
            AT(r->dtable, rows[j], c) += dkey, AT(r->dplaces, j, c) += dkey;
            AT(r->dtable, rows[j], width + c) += dvalue, AT(r->dplaces, j, width + c) += dvalue;
        }
    }
}

/* The first run begins some way into the members, as a later level's does. */
void runs_of_rows_are_attended_to(void)
{
    struct runs r = {.heads = sized(5, 4)};
    r.dim = below(3) || rig.real ? sized(40, 32) : 8;
    int queries = sized(60, 90), rows = sized(100, 500), longest = below(6) || rig.real ? 35 : MAX_SEGMENT,
        width = r.heads * r.dim;
    r.first = draw_runs(queries, longest, below(9));
    int members = r.first[queries];
    r.members = scratch(members, sizeof(int));
    for (int j = 0; j < members; j++)
        r.members[j] = below(rows);
    r.q = random_twin(F32, queries, width, 3), r.dq = random_twin(either_type(), queries, width, 1);
    r.out = random_twin(either_type(), queries, width, 1), r.dout = random_twin(F32, queries, width, 1);
    r.table = random_twin(F32, rows, 2 * width, 1), r.dtable = random_twin(F32, rows, 2 * width, 1);
    r.places = random_twin(F32, longest, 2 * width, 1), r.dplaces = random_twin(F32, longest, 2 * width, 1);
    r.shares = random_twin(F32, r.heads, members, 1);
    for (int i = 0; i < queries * r.heads; i++)
        attend(&r, i / r.heads, i % r.heads);

    struct segment_attention a = {list_of(I32, r.first, queries + 1),
                                  list_of(I32, r.members, members),
                                  r.q.mat,
                                  r.table.mat,
                                  r.places.mat,
                                  r.shares.mat};
    OP(segment_attention, r.out.mat, &a);
    OP(segment_attention_backward, r.dq.mat, r.dtable.mat, r.dplaces.mat, on_device(F32, r.heads, members),
       r.dout.mat, &a);
    AGREES(r.out, TIGHT), AGREES(r.shares, TIGHT);
    AGREES(r.dq, TIGHT), AGREES(r.dtable, TIGHT), AGREES(r.dplaces, TIGHT);
}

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
