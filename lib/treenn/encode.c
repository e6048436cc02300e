/* The roots' states of any number of glimpses, in as many passes as they need. */
#include "base/memory.h"
#include "treenn/network.h"

/* Computes the glimpses from `first` on, as far as a pass goes; pass.outputs has a row for each. */
static bool take_pass(struct treenn *net, int first, struct error *err)
{
    struct message_graph *w = &net->graph;
    const struct tree_at_step *begin = net->tree_steps + first, *end = net->tree_steps + net->tree_step_count;
    message_graph_begin(w);
    for (const struct tree_at_step *g = begin; g < end && w->states < DEFAULT_PASS_STATES; g++) {
        if (g == begin || g->tree != g[-1].tree || g->step < g[-1].step)
            message_graph_enter(w, g->tree);
        message_graph_advance(w, g->step);
        message_graph_want(w, 0);
    }
    return message_passing_forward(net, err);
}

bool treenn_encode(struct treenn *net, const struct tree_at_step *tree_steps, int count, struct mat *z,
                   struct error *err)
{
    if (!treenn_make_room(net, &net->encodings, mat_bytes(mat_over(NULL, F32, count, treenn_width(net))),
                          err))
        return false;
    *z = arena_mat(&net->encodings, F32, count, treenn_width(net));
    RESERVE(net->tree_steps, net->tree_step_capacity, count + 1);
    net->tree_step_count = count;
    for (int i = 0; i < count; i++)
        net->tree_steps[i] = tree_steps[i];
    for (int first = 0; first < count; first += net->pass.outputs.rows) {
        if (!take_pass(net, first, err))
            return false;
        struct mat outputs = net->pass.outputs;
        net->be->ops->copy(net->be, &(struct mat_copy){mat_rows(*z, first, outputs.rows), outputs}, 1);
    }
    return true;
}

/* A lone pass is still there. Several are computed again, which cannot fail: the room for each is there. */
void treenn_encode_backward(struct treenn *net, struct mat dz)
{
    bool kept = net->pass.outputs.rows == net->tree_step_count;
    for (int first = 0; first < net->tree_step_count; first += net->pass.outputs.rows)
        if (kept || take_pass(net, first, &(struct error){0}))
            message_passing_backward(net, mat_rows(dz, first, net->pass.outputs.rows), NO_MAT);
}
