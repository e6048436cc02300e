/* Attention over random forests, against walks up the tree. */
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

/* An instruction, eight positions under it, and three answers under each. */
static void grow_a_step(struct forest *forest)
{
    static const int tokens[52];
    int instruction = forest_grow(forest, NO_NODE, tokens, 25, false);
    for (int position = 0; position < 8; position++) {
        int prompt = forest_grow(forest, instruction, tokens, 52, false);
        for (int answer = 0; answer < 3; answer++)
            forest_grow(forest, prompt, tokens, 4, false);
    }
    forest_lay_out(forest);
}

static struct visibility upload_pass(struct forest *forest)
{
    struct pass pass = {0};
    struct pass_size bound = pass_bound(forest->count, forest->depth, 0);
    pass_build(&pass, forest, PAD_NOTHING);
    CHECK(pass.size.keys <= bound.keys);
    struct arena arena = {.base = on_device(I32, 1, pass.host.all.cols).data};
    struct pass_lists lists = pass_lists_place(&arena, pass.size);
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
    for (int backward = 0; backward < 2; backward++) {
        double delta = 0;
        for (int d = 0; d < dim; d++)
            delta += dout[d] * rounded(out[d], h->out.mat.type);
        for (int j = node; j != NO_NODE; j = nodes[j].parent) {
            const double *k = &AT(h->k, nodes[j].slot, key_at), *v = &AT(h->v, nodes[j].slot, key_at);
            double share = exp(scale * dot(q, k, dim)) / total;
            double dscore = scale * share * (dot(dout, v, dim) - delta);
            for (int d = 0; d < dim && !backward; d++)
                out[d] += share * v[d];
            for (int d = 0; d < dim && backward; d++) {
                AT(h->dq, row, at + d) += dscore * k[d];
                AT(h->dk, nodes[j].slot, key_at + d) += dscore * q[d];
                AT(h->dv, nodes[j].slot, key_at + d) += share * dout[d];
            }
        }
    }
}

static void check_attention(bool whole)
{
    struct forest forest = {0};
    rig.real ? grow_a_step(&forest) : grow_at_random(&forest);
    int slots = forest.count, rows = 0, *node_of_row = scratch(slots, sizeof(int));
    for (int slot = 0; slot < slots; slot++)
        for (int i = 0; i < slots; i++)
            if (forest.nodes[i].slot == slot && (forest.nodes[i].due = whole || !slot || !below(5)))
                node_of_row[rows++] = i;

    enum dtype type = either_type();
    struct heads h = {.dim = below(4) ? sized(MAX_HEAD_DIM, HEAD_DIM) : 64 << below(3)};
    h.sharing = sized(3, HEADS / KEY_HEADS);
    int key_heads = sized(2, KEY_HEADS);
    if (rig.real) /* the second is SmolLM2's, with one of its three key heads */
        h.dim = HEAD_DIM / rig.real, h.sharing += rig.real - 1, key_heads = rig.real == 1 ? key_heads : 1;
    int heads = key_heads * h.sharing;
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

void attention_and_its_gradient_follow_the_tree(void)
{
    check_attention(true);
}

void a_pass_over_some_slots_sees_their_ancestors(void)
{
    check_attention(false);
}
