/* Random forests, their passes, and attention over them against walks up the tree. */
#include "model/pass.h"
#include "rig.h"

static void grow_at_random(struct forest *forest)
{
    int tokens[150];
    for (int chains = 1 + below(8); chains > 0; chains--) {
        int length = 1 + below(below(4) ? 12 : LENGTH(tokens));
        for (int i = 0; i < length; i++)
            tokens[i] = below(2);
        forest_grow(forest, below(3) ? below(forest->count + 1) - 1 : NO_NODE, tokens, length, below(2));
    }
    forest_lay_out(forest);
}

static struct visibility upload_pass(struct forest *forest)
{
    struct pass pass = {0};
    struct pass_size bound = pass_bound(forest->count, forest->depth, 0);
    pass_build(&pass, forest);
    CHECK(pass.size.keys <= bound.keys);
    struct pass_lists lists = pass_lists_place(&rig.device, pass.size);
    OP(upload, lists.all, pass.host.all.data);
    pass_free(&pass);
    return lists.sees;
}

struct heads {
    int dim, sharing;
    struct twin q, k, v, out, lse, dout, dq, dk, dv;
};

static double dot(const double *a, const double *b, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* One head of one query, both ways. It sees its node and that node's ancestors. */
static void plain_attention(const struct heads *h, const struct node *nodes, int node, int row, int head)
{
    int dim = h->dim, at = head * dim, key_at = head / h->sharing * dim;
    const double *q = &AT(h->q, row, at), *dout = &AT(h->dout, row, at);
    double total = 0, scale = 1 / sqrt(dim), *out = &AT(h->out, row, at);
    for (int j = node; j != NO_NODE; j = nodes[j].parent)
        total += exp(scale * dot(q, &AT(h->k, nodes[j].slot, key_at), dim));
    AT(h->lse, row, head) = log(total);
    for (int backward = 0; backward < 2; backward++)
        for (int j = node; j != NO_NODE; j = nodes[j].parent) {
            const double *k = &AT(h->k, nodes[j].slot, key_at), *v = &AT(h->v, nodes[j].slot, key_at);
            double share = exp(scale * dot(q, k, dim)) / total;
            double dscore = scale * share * dot(dout, v, dim);
            for (int d = 0; d < dim && backward; d++)
                dscore -= scale * share * dout[d] * rounded(out[d], h->out.mat.type);
            for (int d = 0; d < dim && !backward; d++)
                out[d] += share * v[d];
            for (int d = 0; d < dim && backward; d++) {
                AT(h->dq, row, at + d) += dscore * k[d];
                AT(h->dk, nodes[j].slot, key_at + d) += dscore * q[d];
                AT(h->dv, nodes[j].slot, key_at + d) += share * dout[d];
            }
        }
}

static void check_attention(bool whole)
{
    struct forest forest = {0};
    grow_at_random(&forest);
    int slots = forest.count, rows = 0, *node_of_row = scratch(slots, sizeof(int));
    for (int slot = 0; slot < slots; slot++)
        for (int i = 0; i < slots; i++)
            if (forest.nodes[i].slot == slot && (forest.nodes[i].due = whole || !slot || !below(5)))
                node_of_row[rows++] = i;

    enum dtype type = either_type();
    struct heads h = {.dim = 1 + below(below(4) ? 24 : MAX_HEAD_DIM), 1 + below(3)};
    int key_heads = 1 + below(2), heads = key_heads * h.sharing;
    struct twin *of_queries[] = {&h.q, &h.dout, &h.out, &h.dq}, *of_keys[] = {&h.k, &h.v, &h.dk, &h.dv};
    for (int i = 0; i < 4; i++) {
        *of_queries[i] = random_twin(type, rows, heads * h.dim, i < 2 ? 3 : 0);
        *of_keys[i] = random_twin(type, slots, key_heads * h.dim, i < 2 ? 3 : 0);
    }
    h.lse = random_twin(F32, rows, heads, 0);
    for (int row = 0; row < rows; row++)
        for (int head = 0; head < heads; head++)
            plain_attention(&h, forest.nodes, node_of_row[row], row, head);

    struct visibility sees = upload_pass(&forest);
    const struct attention a = {&sees, h.dim, h.q.mat, h.out.mat, h.k.mat, h.v.mat, h.lse.mat};
    OP(attention, &a);
    AGREES(h.out, 1e-5), AGREES(h.lse, 1e-5);
    if (whole) {
        twin_upload(h.out); /* the backward pass reads it, so both must have rounded it alike */
        OP(attention_backward, h.dq.mat, h.dk.mat, h.dv.mat, random_twin(F32, rows, heads, 1).mat, h.dout.mat,
           &a);
        AGREES(h.dq, 1e-4), AGREES(h.dk, 1e-4), AGREES(h.dv, 1e-4);
    }
    forest_free(&forest);
}

PROPERTY(attention_and_its_gradient_follow_the_tree, 40)
{
    check_attention(true);
}

PROPERTY(a_pass_over_some_slots_sees_their_ancestors, 40)
{
    check_attention(false);
}

static void equal_prefixes_are_one_and_last_tokens_take_no_slot(void)
{
    struct forest f = {0};
    int first = forest_grow(&f, NO_NODE, (int[]){1, 2, 3}, 3, true);
    int second = forest_grow(&f, NO_NODE, (int[]){1, 2, 4}, 3, true);
    forest_answer(&f, first, (int[]){7, 8, 0}, 3, true);
    forest_answer(&f, first, (int[]){7, 9, 0}, 3, true);
    forest_answer(&f, second, (int[]){7, 0}, 2, true);
    forest_lay_out(&f);
    struct pass pass = {0};
    pass_build(&pass, &f);
    CHECK(pass.size.slots == 8 && pass.size.targets == 8 && pass.size.head_rows == 6);
    CHECK(!memcmp(pass.host.token.data, (int[]){1, 2, 3, 7, 8, 9, 4, 7}, 8 * sizeof(int)));
    CHECK(!memcmp(pass.host.position.data, (int[]){0, 1, 2, 3, 4, 4, 2, 3}, 8 * sizeof(int)));
    CHECK(!memcmp(pass.host.sees.end.data, (int[]){8, 8, 6, 6, 5, 6, 8, 8}, 8 * sizeof(int)));
    pass_free(&pass);
    forest_free(&f);
}

/* Twice the sequences list twice the keys, where a mask over the batch would have four times the pairs. */
static void key_lists_grow_with_the_visible_pairs(void)
{
    int tokens[QUERY_BLOCK * 4] = {0};
    for (int sequences = 100; sequences <= 200; sequences += 100) {
        struct forest f = {0};
        struct pass pass = {0};
        for (int i = 0; i < sequences; i++)
            forest_grow(&f, NO_NODE, tokens, LENGTH(tokens), false);
        forest_lay_out(&f);
        pass_build(&pass, &f);
        CHECK(pass.size.keys == sequences * QUERY_BLOCK * (1 + 2 + 3 + 4));
        pass_free(&pass);
        forest_free(&f);
    }
}

int main(void)
{
    RUN(equal_prefixes_are_one_and_last_tokens_take_no_slot);
    RUN(key_lists_grow_with_the_visible_pairs);
    RUN(attention_and_its_gradient_follow_the_tree);
    RUN(a_pass_over_some_slots_sees_their_ancestors);
    return tests_status();
}
