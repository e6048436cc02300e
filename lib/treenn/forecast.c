#include "treenn/forecast.h"

#include <string.h>

#include "base/memory.h"

enum { OUTCOMES = 3 };

/* ---- Targets ---- */

void forecast_begin(struct forecast *f)
{
    wiring_begin(&f->net->wiring);
    f->parents.count = f->slots.count = 0;
    f->weight = 0;
}

void forecast_free(struct forecast *f)
{
    free(f->parents.at), free(f->slots.at), free(f->sizes.at);
    free(f->masses);
    snapshot_free(&f->judge);
    if (f->net)
        backend_release(f->net->be, &f->memory);
}

static void judge(struct forecast *f, const struct snapshot *prefix)
{
    struct snapshot *s = &f->judge;
    snapshot_begin(s, prefix->tree);
    while ((f->targets == CHANCES_FINAL || s->step < prefix->step) && snapshot_advance(s))
        ;
    if (f->targets == CHANCES_FINAL)
        return;
    memset(s->edges, 0, s->node_count * sizeof *s->edges);
    for (int i = 0; i < RECOMPUTING_DESCENTS; i++)
        snapshot_back_up(s, snapshot_descend(s));
}

static const int *weigh(struct forecast *f, const struct snapshot *prefix)
{
    f->sizes.count = 0;
    int *sizes = numbers_extend(&f->sizes, prefix->node_count);
    for (int node = 0; node < prefix->node_count; node++)
        sizes[node] = 1;
    for (int node = prefix->node_count - 1; node > 0 && !f->unweighted; node--)
        sizes[prefix->tree->nodes[node].parent] += sizes[node];
    return sizes;
}

/* Siblings are neighbours, so the edges come parent by parent. */
void forecast_add(struct forecast *f, const struct tree *tree, int step)
{
    struct wiring *w = &f->net->wiring;
    wiring_enter(w, tree);
    wiring_advance(w, step);
    judge(f, &w->snapshot);
    const int *weights = weigh(f, &w->snapshot);
    int edges = w->snapshot.node_count - 1;
    size_t first = (size_t)f->parents.count * OUTCOMES;
    float *mass = (float *)RESERVE(f->masses, f->mass_capacity, first + (edges + 1L) * OUTCOMES) + first;
    int *parent = numbers_extend(&f->parents, edges), *slot = numbers_extend(&f->slots, edges);
    for (int node = 1; node <= edges; node++) {
        const struct node *child = &tree->nodes[node];
        if (child->parent != child[-1].parent) {
            wiring_want(w, child->parent);
            w->slots = MAX(w->slots, tree->nodes[child->parent].children);
        }
        *parent++ = w->outputs.count - 1, *slot++ = child->slot;
        struct wdl chances = snapshot_chances(&f->judge, node);
        float weight = (float)weights[node], draw = 1 - chances.win - chances.loss;
        *mass++ = weight * chances.win, *mass++ = weight * MAX(draw, 0), *mass++ = weight * chances.loss;
        f->weight += weight;
    }
}

/* ---- The head ---- */

#define OP(name, ...) f->net->be->ops->name(f->net->be, __VA_ARGS__)

/* The first layer's product with [state, slot] is the sum of a parent's part and a slot's. Only from that sum
 * on is there a row for each edge, and those come in blocks that stay in a cache. */
enum { CPU_BLOCK = 1024, CARD_BLOCK = 65536 };

struct head {
    struct mat parents, slots, masses;
    struct mat of_parent, dof_parent, of_slot, dof_slot, dstates;
    struct mat ones, hidden, dhidden, logits; /* of a block */
};

static struct head lay_out(const struct forecast *f, struct arena *arena)
{
    const struct treenn *net = f->net;
    int edges = f->parents.count, width = (int)net->shape.hidden_width, parents = net->pass.outputs.rows,
        block = MIN(edges, net->be->device == DEVICE_CPU ? CPU_BLOCK : CARD_BLOCK);
    struct head h;
    h.parents = arena_mat(arena, I32, 1, edges), h.slots = arena_mat(arena, I32, 1, edges);
    h.masses = arena_mat(arena, F32, 1, edges * OUTCOMES);
    h.of_parent = arena_mat(arena, F32, parents, width), h.dof_parent = arena_mat(arena, F32, parents, width);
    h.of_slot = arena_mat(arena, F32, net->wiring.slots, width);
    h.dof_slot = arena_mat(arena, F32, net->wiring.slots, width);
    h.dstates = arena_mat(arena, F32, parents, treenn_width(net));
    h.ones = arena_mat(arena, F32, block, 1), h.logits = arena_mat(arena, F32, block, OUTCOMES);
    h.hidden = arena_mat(arena, F32, block, width), h.dhidden = arena_mat(arena, F32, block, width);
    return h;
}

static void run_block(const struct forecast *f, const struct head *h, int first, struct mat loss, bool learn)
{
    int count = MIN(h->hidden.rows, f->parents.count - first);
    struct mat parents = mat_cols(h->parents, first, count), slots = mat_cols(h->slots, first, count),
               hidden = mat_rows(h->hidden, 0, count), dhidden = mat_rows(h->dhidden, 0, count),
               logits = mat_rows(h->logits, 0, count);
    OP(gather, hidden, h->of_parent, parents);
    OP(gather_add, hidden, h->of_slot, slots);
    OP(relu, hidden, hidden);
    dense_forward(f->net->layers[HEAD_OUT], logits, hidden, h->ones);
    OP(divergence, loss, logits,
       mat_over(mat_at(h->masses, 0, (long)first * OUTCOMES), F32, count, OUTCOMES));
    if (!learn)
        return;
    dense_backward(f->net->layers[HEAD_OUT], dhidden, NO_MAT, logits, hidden, h->ones);
    OP(relu_backward, dhidden, dhidden, hidden);
    OP(scatter_add, h->dof_parent, dhidden, parents);
    OP(scatter_add, h->dof_slot, dhidden, slots);
}

bool forecast_run(struct forecast *f, struct mat loss, bool learn, struct error *err)
{
    struct treenn *net = f->net;
    const struct pass_memory *pass = &net->pass;
    struct arena count = {0};
    if (!sweeps_forward(net, err))
        return false;
    lay_out(f, &count);
    if (!treenn_make_room(net, &f->memory, count.used, err))
        return false;
    struct head h = lay_out(f, &f->memory);
    OP(upload, h.parents, f->parents.at);
    OP(upload, h.slots, f->slots.at);
    OP(upload, h.masses, f->masses);
    dense_fill_ones(net->be, h.ones);
    OP(zero, h.dof_parent);
    OP(zero, h.dof_slot);

    dense_forward(net->layers[HEAD_PARENT], h.of_parent, pass->outputs, pass->ones);
    dense_forward(net->layers[HEAD_SLOT], h.of_slot, pass->slots, pass->ones);
    for (int first = 0; first < f->parents.count; first += h.hidden.rows)
        run_block(f, &h, first, loss, learn);
    if (learn) {
        dense_backward(net->layers[HEAD_PARENT], h.dstates, NO_MAT, h.dof_parent, pass->outputs, pass->ones);
        dense_backward(net->layers[HEAD_SLOT], pass->dslots, NO_MAT, h.dof_slot, pass->slots, pass->ones);
        sweeps_backward(net, h.dstates);
    }
    return true;
}
