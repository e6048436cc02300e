#include "treenn/wdl_head.h"

#include <string.h>

#include "base/memory.h"
#include "tree/puct_selection.h"

enum { OUTCOMES = 3 };

/* ---- Targets ---- */

void wdl_head_begin(struct wdl_head *f)
{
    message_graph_begin(&f->net->graph);
    f->edges = f->first.count = 0;
    f->weight = 0;
}

void wdl_head_free(struct wdl_head *f)
{
    free(f->first.at), free(f->sizes.at);
    free(f->masses);
    snapshot_free(&f->judge);
    if (f->net)
        backend_release(f->net->be, &f->memory);
}

static void judge(struct wdl_head *f, const struct snapshot *prefix)
{
    struct snapshot *s = &f->judge;
    snapshot_begin(s, prefix->tree);
    while ((f->targets == WDL_TARGET_FINAL || s->step < prefix->step) && snapshot_advance(s))
        ;
    if (f->targets == WDL_TARGET_FINAL)
        return;
    memset(s->edges, 0, s->node_count * sizeof *s->edges);
    for (int i = 0; i < RECOMPUTING_DESCENTS; i++)
        snapshot_backpropagate(s, puct_select_leaf(s));
}

static const int *weigh(struct wdl_head *f, const struct snapshot *prefix)
{
    f->sizes.count = 0;
    int *sizes = int_list_extend(&f->sizes, prefix->node_count);
    for (int node = 0; node < prefix->node_count; node++)
        sizes[node] = 1;
    for (int node = prefix->node_count - 1; node > 0 && !f->unweighted; node--)
        sizes[prefix->tree->nodes[node].parent] += sizes[node];
    return sizes;
}

static void add_parent(struct wdl_head *f, int parent, const int *weights)
{
    struct message_graph *w = &f->net->graph;
    int children[MAX_SLOTS], count = message_graph_children(w, parent, children);
    message_graph_want(w, parent);
    *int_list_extend(&f->first, 1) = f->edges;
    RESERVE(f->masses, f->mass_capacity, (size_t)(f->edges + count) * OUTCOMES);
    for (int slot = 0; slot < count; slot++) {
        struct wdl wdl = snapshot_wdl(&f->judge, children[slot]);
        float weight = (float)weights[children[slot]], draw = 1 - wdl.win - wdl.loss,
              *mass = f->masses + (size_t)f->edges++ * OUTCOMES;
        mass[0] = weight * wdl.win, mass[1] = weight * MAX(draw, 0), mass[2] = weight * wdl.loss;
        f->weight += weight;
    }
}

void wdl_head_add(struct wdl_head *f, const struct tree *tree, int step)
{
    struct message_graph *w = &f->net->graph;
    message_graph_enter(w, tree);
    message_graph_advance(w, step);
    judge(f, &w->snapshot);
    const int *weights = weigh(f, &w->snapshot);
    for (int node = 0; node < w->snapshot.node_count; node++)
        if (snapshot_children(&w->snapshot, node))
            add_parent(f, node, weights);
}

/* ---- The head ---- */

#define OP(name, ...) net->be->ops->name(net->be, __VA_ARGS__)

/* The first layer's product with [state, slot] is the sum of a parent's part and a slot's, so an edge needs
 * no row but its logits. */
struct head {
    struct mat first, masses, logits;
    struct additive layer, gradient;
    struct mat dstates, dslots;
};

static struct additive lay_out_layer(const struct treenn *net, struct arena *arena, struct mat flat)
{
    const struct parameter *list = net->parameters.list;
    struct additive layer = {.weight = parameter_in(flat, &list[net->layers[HEAD_OUT].weight]),
                             .bias = parameter_in(flat, &list[net->layers[HEAD_OUT].bias])};
    layer.left = arena_mat(arena, F32, net->pass.outputs.rows, layer.weight.cols);
    layer.right = arena_mat(arena, F32, net->pass.slots.rows, layer.weight.cols);
    return layer;
}

static struct head lay_out(const struct wdl_head *f, struct arena *arena)
{
    const struct treenn *net = f->net;
    struct head h;
    h.first = arena_mat(arena, I32, 1, f->first.count);
    h.masses = arena_mat(arena, F32, f->edges, OUTCOMES);
    h.logits = arena_mat(arena, F32, f->edges, OUTCOMES);
    h.layer = lay_out_layer(net, arena, net->parameters.value);
    h.gradient = lay_out_layer(net, arena, net->parameters.gradient);
    h.dstates = arena_mat(arena, F32, net->pass.outputs.rows, treenn_width(net));
    h.dslots = arena_mat(arena, F32, net->pass.slots.rows, treenn_width(net));
    return h;
}

bool wdl_head_run(struct wdl_head *f, struct mat loss, bool learn, struct error *err)
{
    struct treenn *net = f->net;
    const struct pass_memory *pass = &net->pass;
    struct arena count = {0};
    *int_list_extend(&f->first, 1) = f->edges;
    if (!message_passing_forward(net, err))
        return false;
    lay_out(f, &count);
    if (!treenn_make_room(net, &f->memory, count.used, err))
        return false;
    struct head h = lay_out(f, &f->memory);
    OP(upload, h.first, f->first.at);
    OP(upload, mat_over(h.masses.data, F32, 1, f->edges * OUTCOMES), f->masses);

    dense_forward(net->layers[HEAD_PARENT], h.layer.left, pass->outputs);
    dense_forward(net->layers[HEAD_SLOT], h.layer.right, pass->slots);
    OP(additive_scores, h.logits, h.first, &h.layer);
    OP(divergence, loss, h.logits, h.masses);
    if (!learn)
        return true;
    OP(additive_scores_backward, &h.gradient, h.logits, h.first, &h.layer);
    dense_backward(net->layers[HEAD_PARENT], h.dstates, NO_MAT, h.gradient.left, pass->outputs, pass->ones);
    dense_backward(net->layers[HEAD_SLOT], h.dslots, NO_MAT, h.gradient.right, pass->slots, pass->ones);
    message_passing_backward(net, h.dstates, h.dslots);
    return true;
}
