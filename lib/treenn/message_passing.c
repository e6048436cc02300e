/* The forward and backward passes of the tree network, over the graph of treenn/message_graph.h. Each phase
 * computes, for each of its states:
 *
 *   upward:    message = UPWARD(attention(QUERY(previous state), KEY_VALUE(child's state + slot embedding)))
 *   downward:  message = DOWNWARD(parent's state)
 *   state = GRU(message, previous state)
 *
 * KEY_VALUE has no bias, so it is applied to states and to slots separately, and the attention adds the two.
 * Only the products that depend on a lower level run level by level; the others take a whole phase at once. A
 * zero message needs no product. treenn/network.h gives the buffers' shapes. */
#include "base/memory.h"
#include "treenn/network.h"

#define OP(name, ...) net->be->ops->name(net->be, __VA_ARGS__)

/* ---- Buffers ---- */

static struct mat gradient_buffer(const struct treenn *net, struct arena *arena, enum dtype type, int rows,
                                  int cols)
{
    return net->has_gradients ? arena_mat(arena, type, rows, cols) : NO_MAT;
}

static struct mat buffer_with_gradient(const struct treenn *net, struct arena *arena, struct mat *gradient,
                                       int rows, long cols)
{
    *gradient = gradient_buffer(net, arena, F32, rows, (int)cols);
    return arena_mat(arena, F32, rows, (int)cols);
}

/* Attention reads a few columns from many rows of a key-value table. Padding each row by the back end's
 * row_gap keeps those rows from falling into the same cache sets. */
static struct mat assign_kv_table(const struct treenn *net, struct arena *arena, struct mat *gradient,
                                  int rows)
{
    int cols = 2 * (int)net->config.message_width;
    struct mat kv =
        buffer_with_gradient(net, arena, gradient, rows, cols + net->be->row_gap / (long)sizeof(float));
    *gradient = mat_cols(*gradient, 0, cols);
    return mat_cols(kv, 0, cols);
}

/* A matrix product is computed in the type of its first factor, so those buffers take the network's
 * precision. Buffers that accumulate sums stay in F32. */
static void assign_phase_buffers(struct treenn *net, int phase, struct arena *arena)
{
    const struct graph_phase *p = &net->graph.phases[phase];
    struct phase_memory *at = &net->pass.phases[phase];
    enum dtype type = phase ? net->precision : F32;
    int d = (int)net->config.width, m = (int)net->config.message_width,
        nonzero = p->message_count - p->starts[1];
    at->states = arena_mat(arena, type, p->count, d);
    at->dstates = gradient_buffer(net, arena, F32, p->count, d);
    if (!phase)
        return;
    at->previous_rows = arena_mat(arena, I32, 1, p->previous.count);
    at->first = arena_mat(arena, I32, 1, p->first.count);
    at->sources = arena_mat(arena, I32, 1, p->sources.count);
    at->receivers = arena_mat(arena, I32, 1, p->receivers.count);
    at->previous = arena_mat(arena, type, p->count, d);
    at->message_gates = arena_mat(arena, type, p->message_count, 3 * d);
    at->state_gates = arena_mat(arena, type, p->count, 3 * d);
    at->aggregate = arena_mat(arena, type, nonzero, phase % 2 ? m : d);
    at->daggregate = gradient_buffer(net, arena, F32, nonzero, at->aggregate.cols);
    at->message = arena_mat(arena, type, nonzero, m);
    at->dmessage = gradient_buffer(net, arena, type, nonzero, m);
    if (phase % 2 == 0)
        return;
    at->query = arena_mat(arena, F32, nonzero, m);
    at->dquery = gradient_buffer(net, arena, type, nonzero, m);
    at->kv = assign_kv_table(net, arena, &at->dkv,
                             net->graph.phases[message_graph_source_phase(&net->graph, phase)].count);
    at->attention =
        buffer_with_gradient(net, arena, &at->dattention, (int)net->config.heads, p->sources.count);
}

/* Takes all of a pass's buffers from the arena. On an arena with no memory, this only measures their size. */
static void assign_buffers(struct treenn *net, struct arena *arena)
{
    const struct message_graph *graph = &net->graph;
    struct pass_memory *pass = &net->pass;
    int embedded = graph->phases[0].count;
    pass->ones = arena_mat(arena, F32, MAX(graph->states, MAX(graph->slots, graph->outputs.count)), 1);
    pass->features = arena_mat(arena, F32, embedded, treenn_feature_count(&net->config));
    pass->hidden = buffer_with_gradient(net, arena, &pass->dhidden, embedded, net->config.hidden_width);
    pass->slots = buffer_with_gradient(net, arena, &pass->dslots, graph->slots, net->config.width);
    pass->slot_kv = assign_kv_table(net, arena, &pass->dslot_kv, graph->slots);
    for (int phase = 0; phase <= message_graph_last_phase(graph); phase++)
        assign_phase_buffers(net, phase, arena);
    pass->output_rows = arena_mat(arena, I32, 1, graph->outputs.count);
    pass->outputs = arena_mat(arena, net->precision, graph->outputs.count, (int)net->config.width);
}

static void upload_graph(struct treenn *net)
{
    const struct message_graph *graph = &net->graph;
    dense_fill_ones(net->be, net->pass.ones);
    OP(upload, net->pass.features, graph->features);
    OP(upload, net->pass.output_rows, graph->outputs.at);
    for (int phase = 1; phase <= message_graph_last_phase(graph); phase++) {
        OP(upload, net->pass.phases[phase].previous_rows, graph->phases[phase].previous.at);
        OP(upload, net->pass.phases[phase].receivers, graph->phases[phase].receivers.at);
        OP(upload, net->pass.phases[phase].first, graph->phases[phase].first.at);
        OP(upload, net->pass.phases[phase].sources, graph->phases[phase].sources.at);
    }
}

/* Returns the phase's buffers, with those that have a row for each message narrowed to `count` levels from
 * `level` on. The zero messages of level 0 have only their gates. */
static struct phase_memory level_view(const struct treenn *net, int phase, int level, int count)
{
    const struct graph_phase *p = &net->graph.phases[phase];
    struct phase_memory part = net->pass.phases[phase];
    int first = p->starts[level], rows = p->starts[level + count] - first;
    struct mat *per_nonzero_message[] = {&part.aggregate, &part.daggregate, &part.message,
                                         &part.dmessage,  &part.query,      &part.dquery};
    for (int i = 0; i < LENGTH(per_nonzero_message); i++)
        *per_nonzero_message[i] =
            level ? mat_rows(*per_nonzero_message[i], first - p->starts[1], rows) : NO_MAT;
    part.message_gates = mat_rows(part.message_gates, first, rows);
    part.first = mat_cols(part.first, first, rows + 1);
    part.receivers = mat_cols(part.receivers, first, rows + 1);
    if (phase % 2 == 0)
        part.sources = mat_cols(part.sources, p->first.at[first], rows);
    return part;
}

/* Narrows a matrix with a row for each state to `count` levels from `level` on. This is valid only in an
 * upward phase, where states and messages correspond one to one. */
static struct mat level_rows(const struct treenn *net, int phase, int level, int count, struct mat m)
{
    const int *starts = net->graph.phases[phase].starts;
    return mat_rows(m, starts[level], starts[level + count] - starts[level]);
}

static struct segment_attention attention_args(const struct treenn *net, const struct phase_memory *level)
{
    return (struct segment_attention){level->first, level->sources,    level->query,
                                      level->kv,    net->pass.slot_kv, level->attention};
}

/* ---- Forward ---- */

static void layer_forward(const struct treenn *net, enum layer layer, struct mat y, struct mat x)
{
    dense_forward(net->layers[layer], y, x);
}

/* Computes one level's messages, and the new states of their receivers. A sequential upward sweep also
 * computes those states' keys and values, for the levels above. */
static void level_forward(struct treenn *net, int phase, int level)
{
    struct phase_memory at = level_view(net, phase, level, 1);
    struct segment_attention attention = attention_args(net, &at);
    int source = message_graph_source_phase(&net->graph, phase);
    bool upward = phase % 2;
    if (level) {
        if (upward)
            OP(segment_attention, at.aggregate, &attention);
        else
            OP(gather, at.aggregate, net->pass.phases[source].states, at.sources);
        layer_forward(net, upward ? UPWARD : DOWNWARD, at.message, at.aggregate);
    }
    layer_forward(net, GRU_MESSAGE, at.message_gates, at.message);
    OP(gru, at.states, at.message_gates, at.receivers, at.state_gates, at.previous);
    if (upward && source == phase)
        layer_forward(net, KEY_VALUE, level_rows(net, phase, level, 1, at.kv),
                      level_rows(net, phase, level, 1, at.states));
}

static void phase_forward(struct treenn *net, int phase)
{
    int levels = net->graph.phases[phase].levels;
    const struct phase_memory *at = &net->pass.phases[phase], nonzero = level_view(net, phase, 1, levels - 1);
    OP(gather, at->previous, at[-1].states, at->previous_rows);
    layer_forward(net, GRU_STATE, at->state_gates, at->previous);
    if (phase % 2)
        layer_forward(net, QUERY, nonzero.query, level_rows(net, phase, 1, levels - 1, at->previous));
    if (phase % 2 && message_graph_source_phase(&net->graph, phase) < phase)
        layer_forward(net, KEY_VALUE, at->kv, at[-1].states);
    for (int level = 0; level < levels; level++)
        level_forward(net, phase, level);
}

bool message_passing_forward(struct treenn *net, struct error *err)
{
    struct pass_memory *pass = &net->pass;
    struct arena sizing = {0};
    message_graph_finish(&net->graph);
    assign_buffers(net, &sizing);
    if (!treenn_reserve(net, &net->pass_arena, sizing.used, err))
        return false;
    assign_buffers(net, &net->pass_arena);
    upload_graph(net);

    layer_forward(net, SLOT, pass->slots, mat_rows(net->slot_encodings, 0, pass->slots.rows));
    layer_forward(net, KEY_VALUE, pass->slot_kv, pass->slots);
    layer_forward(net, EMBED_HIDDEN, pass->hidden, pass->features);
    OP(relu, pass->hidden, pass->hidden);
    layer_forward(net, EMBED_OUT, pass->phases[0].states, pass->hidden);
    int last = message_graph_last_phase(&net->graph);
    for (int phase = 1; phase <= last; phase++)
        phase_forward(net, phase);
    OP(gather, pass->outputs, pass->phases[last].states, pass->output_rows);
    return true;
}

/* ---- Backward ---- */

/* Adds to the layer's own gradients only. */
static void layer_backward_weights(const struct treenn *net, enum layer layer, struct mat dy, struct mat x)
{
    dense_backward(net->layers[layer], NO_MAT, NO_MAT, dy, x, net->pass.ones);
}

/* Adds to the layer's own gradients, and to dx. */
static void layer_backward(const struct treenn *net, enum layer layer, struct mat dx, struct mat dy,
                           struct mat x)
{
    dense_backward(net->layers[layer], dx, dx, dy, x, net->pass.ones);
}

/* Backpropagates through one level. In dstates, the gradient of the level's new states is replaced by the
 * gradient of their previous states. */
static void level_backward(struct treenn *net, int phase, int level)
{
    struct phase_memory at = level_view(net, phase, level, 1);
    struct segment_attention attention = attention_args(net, &at);
    int source = message_graph_source_phase(&net->graph, phase);
    bool upward = phase % 2;
    if (upward && source == phase) {
        struct mat dstates = level_rows(net, phase, level, 1, at.dstates);
        dense_backward_input(net->layers[KEY_VALUE], dstates, dstates,
                             level_rows(net, phase, level, 1, at.dkv));
    }
    OP(gru_backward, at.message_gates, at.receivers, at.state_gates, at.dstates, at.previous);
    if (!level)
        return layer_backward_weights(net, GRU_MESSAGE, at.message_gates, NO_MAT);
    dense_backward_input(net->layers[GRU_MESSAGE], at.dmessage, NO_MAT, at.message_gates);
    dense_backward_input(net->layers[upward ? UPWARD : DOWNWARD], at.daggregate, NO_MAT, at.dmessage);
    if (upward)
        OP(segment_attention_backward, at.dquery, at.dkv, net->pass.dslot_kv, at.dattention, at.daggregate,
           &attention);
    else
        OP(scatter_add, net->pass.phases[source].dstates, at.daggregate, at.sources);
}

static void phase_backward(struct treenn *net, int phase)
{
    int levels = net->graph.phases[phase].levels;
    const struct phase_memory *at = &net->pass.phases[phase], nonzero = level_view(net, phase, 1, levels - 1);
    bool upward = phase % 2;
    if (upward)
        OP(zero, at->dkv);
    for (int level = levels - 1; level >= 0; level--)
        level_backward(net, phase, level);

    /* The weights' gradients do not depend on the order of levels, so each takes one product for the
     * phase. */
    layer_backward_weights(net, GRU_MESSAGE, nonzero.message_gates, nonzero.message);
    layer_backward_weights(net, upward ? UPWARD : DOWNWARD, nonzero.dmessage, nonzero.aggregate);
    layer_backward(net, GRU_STATE, at->dstates, at->state_gates, at->previous);
    if (upward) {
        layer_backward(net, QUERY, level_rows(net, phase, 1, levels - 1, at->dstates), nonzero.dquery,
                       level_rows(net, phase, 1, levels - 1, at->previous));
        if (message_graph_source_phase(&net->graph, phase) == phase)
            layer_backward_weights(net, KEY_VALUE, at->dkv, at->states);
        else
            layer_backward(net, KEY_VALUE, at[-1].dstates, at->dkv, at[-1].states);
    }
    OP(scatter_add, at[-1].dstates, at->dstates, at->previous_rows);
}

void message_passing_backward(struct treenn *net, struct mat doutputs, struct mat dslots)
{
    const struct pass_memory *pass = &net->pass;
    int last = message_graph_last_phase(&net->graph);
    OP(zero, pass->dslot_kv);
    for (int phase = 0; phase <= last; phase++)
        OP(zero, pass->phases[phase].dstates);
    OP(scatter_add, pass->phases[last].dstates, doutputs, pass->output_rows);
    for (int phase = last; phase > 0; phase--)
        phase_backward(net, phase);

    dense_backward(net->layers[EMBED_OUT], pass->dhidden, NO_MAT, pass->phases[0].dstates, pass->hidden,
                   pass->ones);
    OP(relu_backward, pass->dhidden, pass->dhidden, pass->hidden);
    layer_backward_weights(net, EMBED_HIDDEN, pass->dhidden, pass->features);
    dense_backward(net->layers[KEY_VALUE], pass->dslots, dslots, pass->dslot_kv, pass->slots, pass->ones);
    layer_backward_weights(net, SLOT, pass->dslots, mat_rows(net->slot_encodings, 0, pass->slots.rows));
}
