/* The roots' states of any number of glimpses, in as many passes as they need. */
#include "base/memory.h"
#include "treenn/network.h"

/* Computes the glimpses from `first` on, as far as a pass goes; pass.outputs has a row for each. */
static bool take_pass(struct treenn *net, int first, struct error *err)
{
    struct wiring *w = &net->wiring;
    const struct glimpse *begin = net->glimpses + first, *end = net->glimpses + net->glimpse_count;
    wiring_begin(w);
    for (const struct glimpse *g = begin; g < end && w->states < USUAL_PASS_STATES; g++) {
        if (g == begin || g->tree != g[-1].tree || g->step < g[-1].step)
            wiring_enter(w, g->tree);
        wiring_advance(w, g->step);
        wiring_want(w, 0);
    }
    return sweeps_forward(net, err);
}

bool treenn_encode(struct treenn *net, const struct glimpse *glimpses, int count, struct mat *z,
                   struct error *err)
{
    if (!treenn_make_room(net, &net->encodings, mat_bytes(mat_over(NULL, F32, count, treenn_width(net))),
                          err))
        return false;
    *z = arena_mat(&net->encodings, F32, count, treenn_width(net));
    RESERVE(net->glimpses, net->glimpse_capacity, count + 1);
    net->glimpse_count = count;
    for (int i = 0; i < count; i++)
        net->glimpses[i] = glimpses[i];
    for (int first = 0; first < count; first += net->pass.outputs.rows) {
        if (!take_pass(net, first, err))
            return false;
        struct mat outputs = net->pass.outputs;
        net->be->ops->copy(net->be, &(struct transfer){mat_rows(*z, first, outputs.rows), outputs}, 1);
    }
    return true;
}

/* A lone pass is still there. Several are computed again, which cannot fail: the room for each is there. */
void treenn_encode_backward(struct treenn *net, struct mat dz)
{
    bool kept = net->pass.outputs.rows == net->glimpse_count;
    for (int first = 0; first < net->glimpse_count; first += net->pass.outputs.rows)
        if (kept || take_pass(net, first, &(struct error){0}))
            sweeps_backward(net, mat_rows(dz, first, net->pass.outputs.rows), NO_MAT);
}
