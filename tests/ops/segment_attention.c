/* Operations over runs of rows. */
#include "harness.h"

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
