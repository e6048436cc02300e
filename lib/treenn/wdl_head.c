#include "treenn/wdl_head.h"

#include <string.h>

#include "base/memory.h"
#include "tree/puct_selection.h"

enum { OUTCOMES = 3 };

/* ---- Targets ---- */

void wdl_head_begin(struct wdl_head *head)
{
    message_graph_begin(&head->net->graph);
    head->edges = head->first_edge.count = 0;
    head->weight = 0;
}

void wdl_head_free(struct wdl_head *head)
{
    free(head->first_edge.at), free(head->subtree_sizes.at);
    free(head->weighted_targets);
    snapshot_free(&head->target_snapshot);
    if (head->net)
        backend_release(head->net->be, &head->memory);
}

/* Leaves the targets in the edges of head->target_snapshot. */
static void compute_targets(struct wdl_head *head, const struct snapshot *prefix)
{
    struct snapshot *s = &head->target_snapshot;
    snapshot_begin(s, prefix->tree);
    while ((head->targets == WDL_TARGET_FINAL || s->step < prefix->step) && snapshot_advance(s))
        ;
    if (head->targets == WDL_TARGET_FINAL)
        return;
    memset(s->edges, 0, s->node_count * sizeof *s->edges);
    for (int i = 0; i < RECOMPUTING_DESCENTS; i++)
        snapshot_backpropagate(s, puct_select_leaf(s));
}

/* Returns the weight of the edge into each node. Children come after their parents, so one loop in reverse
 * order sums the subtrees. */
static const int *edge_weights(struct wdl_head *head, const struct snapshot *prefix)
{
    head->subtree_sizes.count = 0;
    int *subtree_sizes = int_list_extend(&head->subtree_sizes, prefix->node_count);
    for (int node = 0; node < prefix->node_count; node++)
        subtree_sizes[node] = 1;
    for (int node = prefix->node_count - 1; node > 0 && !head->unweighted; node--)
        subtree_sizes[prefix->tree->nodes[node].parent] += subtree_sizes[node];
    return subtree_sizes;
}

static void add_parent(struct wdl_head *head, int parent, const int *weights)
{
    struct message_graph *graph = &head->net->graph;
    int children[MAX_SLOTS], count = message_graph_children(graph, parent, children);
    message_graph_add_output(graph, parent);
    *int_list_extend(&head->first_edge, 1) = head->edges;
    RESERVE(head->weighted_targets, head->target_capacity, (size_t)(head->edges + count) * OUTCOMES);
    for (int slot = 0; slot < count; slot++) {
        struct wdl wdl = snapshot_wdl(&head->target_snapshot, children[slot]);
        float weight = (float)weights[children[slot]], draw = 1 - wdl.win - wdl.loss,
              *target = head->weighted_targets + (size_t)head->edges++ * OUTCOMES;
        target[0] = weight * wdl.win, target[1] = weight * MAX(draw, 0), target[2] = weight * wdl.loss;
        head->weight += weight;
    }
}

void wdl_head_add(struct wdl_head *head, const struct tree *tree, int step)
{
    struct message_graph *graph = &head->net->graph;
    message_graph_set_tree(graph, tree);
    message_graph_advance(graph, step);
    compute_targets(head, &graph->snapshot);
    const int *weights = edge_weights(head, &graph->snapshot);
    for (int node = 0; node < graph->snapshot.node_count; node++)
        if (snapshot_children(&graph->snapshot, node))
            add_parent(head, node, weights);
}

/* ---- The head ---- */

#define OP(name, ...) net->be->ops->name(net->be, __VA_ARGS__)

/* The head's first layer is linear in [state, slot], so its output is a parent's part plus a slot's part.
 * Each part is computed once, and only the logits need a row for each edge. */
struct head_buffers {
    struct mat first_edge, weighted_targets, logits;
    struct additive layer, gradient;
    struct mat dstates, dslots;
};

static struct additive assign_layer_buffers(const struct treenn *net, struct arena *arena, struct mat flat)
{
    const struct parameter *list = net->parameters.list;
    struct additive layer = {.weight = parameter_view(flat, &list[net->layers[HEAD_OUT].weight]),
                             .bias = parameter_view(flat, &list[net->layers[HEAD_OUT].bias])};
    layer.left = arena_mat(arena, F32, net->pass.outputs.rows, layer.weight.cols);
    layer.right = arena_mat(arena, F32, net->pass.slots.rows, layer.weight.cols);
    return layer;
}

static struct head_buffers assign_buffers(const struct wdl_head *head, struct arena *arena)
{
    const struct treenn *net = head->net;
    struct head_buffers buffers;
    buffers.first_edge = arena_mat(arena, I32, 1, head->first_edge.count);
    buffers.weighted_targets = arena_mat(arena, F32, head->edges, OUTCOMES);
    buffers.logits = arena_mat(arena, F32, head->edges, OUTCOMES);
    buffers.layer = assign_layer_buffers(net, arena, net->parameters.value);
    buffers.gradient = assign_layer_buffers(net, arena, net->parameters.gradient);
    buffers.dstates = arena_mat(arena, F32, net->pass.outputs.rows, treenn_width(net));
    buffers.dslots = arena_mat(arena, F32, net->pass.slots.rows, treenn_width(net));
    return buffers;
}

bool wdl_head_run(struct wdl_head *head, struct mat loss, bool backward, struct error *err)
{
    struct treenn *net = head->net;
    const struct pass_memory *pass = &net->pass;
    struct arena sizing = {0};
    *int_list_extend(&head->first_edge, 1) = head->edges;
    if (!message_passing_forward(net, err))
        return false;
    assign_buffers(head, &sizing);
    if (!treenn_reserve(net, &head->memory, sizing.used, err))
        return false;
    struct head_buffers buffers = assign_buffers(head, &head->memory);
    OP(upload, buffers.first_edge, head->first_edge.at);
    OP(upload, mat_over(buffers.weighted_targets.data, F32, 1, head->edges * OUTCOMES),
       head->weighted_targets);

    dense_forward(net->layers[HEAD_PARENT], buffers.layer.left, pass->outputs);
    dense_forward(net->layers[HEAD_SLOT], buffers.layer.right, pass->slots);
    OP(additive_scores, buffers.logits, buffers.first_edge, &buffers.layer);
    OP(divergence, loss, buffers.logits, buffers.weighted_targets);
    if (!backward)
        return true;
    OP(additive_scores_backward, &buffers.gradient, buffers.logits, buffers.first_edge, &buffers.layer);
    dense_backward(net->layers[HEAD_PARENT], buffers.dstates, NO_MAT, buffers.gradient.left, pass->outputs,
                   pass->ones);
    dense_backward(net->layers[HEAD_SLOT], buffers.dslots, NO_MAT, buffers.gradient.right, pass->slots,
                   pass->ones);
    message_passing_backward(net, buffers.dstates, buffers.dslots);
    return true;
}
