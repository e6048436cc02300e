/* treenn_encode and its backward pass. They split any number of snapshots into passes of about
 * DEFAULT_PASS_STATES states. */
#include "base/memory.h"
#include "treenn/network.h"

/* Encodes as many snapshots as fit in one pass, starting at index `first`. Afterwards pass.outputs has a row
 * for each. */
static bool run_pass(struct treenn *net, int first, struct error *err)
{
    struct message_graph *graph = &net->graph;
    const struct tree_at_step *begin = net->tree_steps + first, *end = net->tree_steps + net->tree_step_count;
    message_graph_begin(graph);
    for (const struct tree_at_step *at = begin; at < end && graph->states < DEFAULT_PASS_STATES; at++) {
        if (at == begin || at->tree != at[-1].tree || at->step < at[-1].step)
            message_graph_set_tree(graph, at->tree);
        message_graph_advance(graph, at->step);
        message_graph_add_output(graph, 0);
    }
    return message_passing_forward(net, err);
}

bool treenn_encode(struct treenn *net, const struct tree_at_step *tree_steps, int count, struct mat *z,
                   struct error *err)
{
    if (!treenn_reserve(net, &net->encoding_arena, mat_bytes(mat_over(NULL, F32, count, treenn_width(net))),
                        err))
        return false;
    *z = arena_mat(&net->encoding_arena, F32, count, treenn_width(net));
    RESERVE(net->tree_steps, net->tree_step_capacity, count + 1);
    net->tree_step_count = count;
    for (int i = 0; i < count; i++)
        net->tree_steps[i] = tree_steps[i];
    for (int first = 0; first < count; first += net->pass.outputs.rows) {
        if (!run_pass(net, first, err))
            return false;
        struct mat outputs = net->pass.outputs;
        net->be->ops->copy(net->be, &(struct mat_copy){mat_rows(*z, first, outputs.rows), outputs}, 1);
    }
    return true;
}

/* If the forward call took one pass, that pass's activations are still in memory. Otherwise each pass is
 * recomputed, which cannot fail, because the arena has already grown to fit them all. */
void treenn_encode_backward(struct treenn *net, struct mat dz)
{
    bool single_pass = net->pass.outputs.rows == net->tree_step_count;
    for (int first = 0; first < net->tree_step_count; first += net->pass.outputs.rows)
        if (single_pass || run_pass(net, first, &(struct error){0}))
            message_passing_backward(net, mat_rows(dz, first, net->pass.outputs.rows), NO_MAT);
}
