/* The TreeNN's passes, forward and backward. Only what depends on a lower level is computed level by level;
 * the other products take a whole phase at once. */
#include "base/memory.h"
#include "treenn/network.h"

#define OP(name, ...) net->be->ops->name(net->be, __VA_ARGS__)

/* ---- Memory ---- */

static struct mat if_learning(const struct treenn *net, struct arena *arena, enum dtype type, int rows,
                              int cols)
{
    return net->learns ? arena_mat(arena, type, rows, cols) : NO_MAT;
}

static struct mat with_gradient(const struct treenn *net, struct arena *arena, struct mat *gradient, int rows,
                                long cols)
{
    *gradient = if_learning(net, arena, F32, rows, (int)cols);
    return arena_mat(arena, F32, rows, (int)cols);
}

/* Attention takes a few columns from many rows of these, which must not all fall in the same sets of a cache.
 */
static struct mat lay_out_table(const struct treenn *net, struct arena *arena, struct mat *gradient, int rows)
{
    int cols = 2 * (int)net->shape.message_width;
    struct mat table =
        with_gradient(net, arena, gradient, rows, cols + net->be->row_gap / (long)sizeof(float));
    *gradient = mat_cols(*gradient, 0, cols);
    return mat_cols(table, 0, cols);
}

/* A product is computed in the type of its first factor. Whatever is summed into stays in F32. */
static void lay_out_phase(struct treenn *net, int phase, struct arena *arena)
{
    const struct graph_phase *p = &net->graph.phases[phase];
    struct phase_memory *at = &net->pass.phases[phase];
    enum dtype type = phase ? net->precision : F32;
    int d = (int)net->shape.width, m = (int)net->shape.message_width, priors = p->messages - p->starts[1];
    at->states = arena_mat(arena, type, p->count, d);
    at->dstates = if_learning(net, arena, F32, p->count, d);
    if (!phase)
        return;
    at->old = arena_mat(arena, I32, 1, p->old.count);
    at->first = arena_mat(arena, I32, 1, p->first.count);
    at->sources = arena_mat(arena, I32, 1, p->sources.count);
    at->receivers = arena_mat(arena, I32, 1, p->receivers.count);
    at->before = arena_mat(arena, type, p->count, d);
    at->gates_of_message = arena_mat(arena, type, p->messages, 3 * d);
    at->gates_of_state = arena_mat(arena, type, p->count, 3 * d);
    at->heard = arena_mat(arena, type, priors, phase % 2 ? m : d);
    at->dheard = if_learning(net, arena, F32, priors, at->heard.cols);
    at->message = arena_mat(arena, type, priors, m);
    at->dmessage = if_learning(net, arena, type, priors, m);
    if (phase % 2 == 0)
        return;
    at->query = arena_mat(arena, F32, priors, m);
    at->dquery = if_learning(net, arena, type, priors, m);
    at->table = lay_out_table(net, arena, &at->dtable,
                              net->graph.phases[message_graph_source(&net->graph, phase)].count);
    at->shares = with_gradient(net, arena, &at->dshares, (int)net->shape.heads, p->sources.count);
}

static void lay_out(struct treenn *net, struct arena *arena)
{
    const struct message_graph *w = &net->graph;
    struct pass_memory *pass = &net->pass;
    int embedded = w->phases[0].count;
    pass->ones = arena_mat(arena, F32, MAX(w->states, MAX(w->slots, w->outputs.count)), 1);
    pass->features = arena_mat(arena, F32, embedded, treenn_config_features(&net->shape));
    pass->hidden = with_gradient(net, arena, &pass->dhidden, embedded, net->shape.hidden_width);
    pass->slots = with_gradient(net, arena, &pass->dslots, w->slots, net->shape.width);
    pass->slot_table = lay_out_table(net, arena, &pass->dslot_table, w->slots);
    for (int phase = 0; phase <= message_graph_last(w); phase++)
        lay_out_phase(net, phase, arena);
    pass->output_rows = arena_mat(arena, I32, 1, w->outputs.count);
    pass->outputs = arena_mat(arena, net->precision, w->outputs.count, (int)net->shape.width);
}

static void upload_wiring(struct treenn *net)
{
    const struct message_graph *w = &net->graph;
    dense_fill_ones(net->be, net->pass.ones);
    OP(upload, net->pass.features, w->features);
    OP(upload, net->pass.output_rows, w->outputs.at);
    for (int phase = 1; phase <= message_graph_last(w); phase++) {
        OP(upload, net->pass.phases[phase].old, w->phases[phase].old.at);
        OP(upload, net->pass.phases[phase].receivers, w->phases[phase].receivers.at);
        OP(upload, net->pass.phases[phase].first, w->phases[phase].first.at);
        OP(upload, net->pass.phases[phase].sources, w->phases[phase].sources.at);
    }
}

/* The phase's memory, cut down to the messages of one level or of several. Level 0's have only their gates.
 */
static struct phase_memory levels_of(const struct treenn *net, int phase, int level, int count)
{
    const struct graph_phase *p = &net->graph.phases[phase];
    struct phase_memory part = net->pass.phases[phase];
    int first = p->starts[level], rows = p->starts[level + count] - first;
    struct mat *of_hearing[] = {&part.heard,    &part.dheard, &part.message,
                                &part.dmessage, &part.query,  &part.dquery};
    for (int i = 0; i < LENGTH(of_hearing); i++)
        *of_hearing[i] = level ? mat_rows(*of_hearing[i], first - p->starts[1], rows) : NO_MAT;
    part.gates_of_message = mat_rows(part.gates_of_message, first, rows);
    part.first = mat_cols(part.first, first, rows + 1);
    part.receivers = mat_cols(part.receivers, first, rows + 1);
    if (phase % 2 == 0)
        part.sources = mat_cols(part.sources, p->first.at[first], rows);
    return part;
}

/* Going up, those rows of a matrix with one for each state. */
static struct mat rows_of(const struct treenn *net, int phase, int level, int count, struct mat m)
{
    const int *starts = net->graph.phases[phase].starts;
    return mat_rows(m, starts[level], starts[level + count] - starts[level]);
}

static struct segment_attention attention_of(const struct treenn *net, const struct phase_memory *level)
{
    return (struct segment_attention){level->first, level->sources,       level->query,
                                      level->table, net->pass.slot_table, level->shares};
}

/* ---- Forward ---- */

static void apply(const struct treenn *net, enum layer layer, struct mat y, struct mat x)
{
    dense_forward(net->layers[layer], y, x);
}

static void level_forward(struct treenn *net, int phase, int level)
{
    struct phase_memory at = levels_of(net, phase, level, 1);
    struct segment_attention attention = attention_of(net, &at);
    int source = message_graph_source(&net->graph, phase);
    bool upward = phase % 2;
    if (level) {
        if (upward)
            OP(segment_attention, at.heard, &attention);
        else
            OP(gather, at.heard, net->pass.phases[source].states, at.sources);
        apply(net, upward ? UPWARD : DOWNWARD, at.message, at.heard);
    }
    apply(net, GRU_MESSAGE, at.gates_of_message, at.message);
    OP(gru, at.states, at.gates_of_message, at.receivers, at.gates_of_state, at.before);
    if (upward && source == phase)
        apply(net, KEY_VALUE, rows_of(net, phase, level, 1, at.table),
              rows_of(net, phase, level, 1, at.states));
}

static void phase_forward(struct treenn *net, int phase)
{
    int levels = net->graph.phases[phase].levels;
    const struct phase_memory *at = &net->pass.phases[phase], priors = levels_of(net, phase, 1, levels - 1);
    OP(gather, at->before, at[-1].states, at->old);
    apply(net, GRU_STATE, at->gates_of_state, at->before);
    if (phase % 2)
        apply(net, QUERY, priors.query, rows_of(net, phase, 1, levels - 1, at->before));
    if (phase % 2 && message_graph_source(&net->graph, phase) < phase)
        apply(net, KEY_VALUE, at->table, at[-1].states);
    for (int level = 0; level < levels; level++)
        level_forward(net, phase, level);
}

bool message_passing_forward(struct treenn *net, struct error *err)
{
    struct pass_memory *pass = &net->pass;
    struct arena count = {0};
    message_graph_finish(&net->graph);
    lay_out(net, &count);
    if (!treenn_make_room(net, &net->growing, count.used, err))
        return false;
    lay_out(net, &net->growing);
    upload_wiring(net);

    apply(net, SLOT, pass->slots, mat_rows(net->waves, 0, pass->slots.rows));
    apply(net, KEY_VALUE, pass->slot_table, pass->slots);
    apply(net, EMBED_HIDDEN, pass->hidden, pass->features);
    OP(relu, pass->hidden, pass->hidden);
    apply(net, EMBED_OUT, pass->phases[0].states, pass->hidden);
    int last = message_graph_last(&net->graph);
    for (int phase = 1; phase <= last; phase++)
        phase_forward(net, phase);
    OP(gather, pass->outputs, pass->phases[last].states, pass->output_rows);
    return true;
}

/* ---- Backward ---- */

static void learn(const struct treenn *net, enum layer layer, struct mat dy, struct mat x)
{
    dense_backward(net->layers[layer], NO_MAT, NO_MAT, dy, x, net->pass.ones);
}

/* The same, which also adds to dx. */
static void unapply(const struct treenn *net, enum layer layer, struct mat dx, struct mat dy, struct mat x)
{
    dense_backward(net->layers[layer], dx, dx, dy, x, net->pass.ones);
}

/* Leaves the gradient of the level's old states in place of that of its new ones. */
static void level_backward(struct treenn *net, int phase, int level)
{
    struct phase_memory at = levels_of(net, phase, level, 1);
    struct segment_attention attention = attention_of(net, &at);
    int source = message_graph_source(&net->graph, phase);
    bool upward = phase % 2;
    if (upward && source == phase) {
        struct mat dstates = rows_of(net, phase, level, 1, at.dstates);
        dense_pass_back(net->layers[KEY_VALUE], dstates, dstates, rows_of(net, phase, level, 1, at.dtable));
    }
    OP(gru_backward, at.gates_of_message, at.receivers, at.gates_of_state, at.dstates, at.before);
    if (!level)
        return learn(net, GRU_MESSAGE, at.gates_of_message, NO_MAT);
    dense_pass_back(net->layers[GRU_MESSAGE], at.dmessage, NO_MAT, at.gates_of_message);
    dense_pass_back(net->layers[upward ? UPWARD : DOWNWARD], at.dheard, NO_MAT, at.dmessage);
    if (upward)
        OP(segment_attention_backward, at.dquery, at.dtable, net->pass.dslot_table, at.dshares, at.dheard,
           &attention);
    else
        OP(scatter_add, net->pass.phases[source].dstates, at.dheard, at.sources);
}

static void phase_backward(struct treenn *net, int phase)
{
    int levels = net->graph.phases[phase].levels;
    const struct phase_memory *at = &net->pass.phases[phase], priors = levels_of(net, phase, 1, levels - 1);
    bool upward = phase % 2;
    if (upward)
        OP(zero, at->dtable);
    for (int level = levels - 1; level >= 0; level--)
        level_backward(net, phase, level);

    learn(net, GRU_MESSAGE, priors.gates_of_message, priors.message);
    learn(net, upward ? UPWARD : DOWNWARD, priors.dmessage, priors.heard);
    unapply(net, GRU_STATE, at->dstates, at->gates_of_state, at->before);
    if (upward) {
        unapply(net, QUERY, rows_of(net, phase, 1, levels - 1, at->dstates), priors.dquery,
                rows_of(net, phase, 1, levels - 1, at->before));
        if (message_graph_source(&net->graph, phase) == phase)
            learn(net, KEY_VALUE, at->dtable, at->states);
        else
            unapply(net, KEY_VALUE, at[-1].dstates, at->dtable, at[-1].states);
    }
    OP(scatter_add, at[-1].dstates, at->dstates, at->old);
}

void message_passing_backward(struct treenn *net, struct mat doutputs, struct mat dslots)
{
    const struct pass_memory *pass = &net->pass;
    int last = message_graph_last(&net->graph);
    OP(zero, pass->dslot_table);
    for (int phase = 0; phase <= last; phase++)
        OP(zero, pass->phases[phase].dstates);
    OP(scatter_add, pass->phases[last].dstates, doutputs, pass->output_rows);
    for (int phase = last; phase > 0; phase--)
        phase_backward(net, phase);

    dense_backward(net->layers[EMBED_OUT], pass->dhidden, NO_MAT, pass->phases[0].dstates, pass->hidden,
                   pass->ones);
    OP(relu_backward, pass->dhidden, pass->dhidden, pass->hidden);
    learn(net, EMBED_HIDDEN, pass->dhidden, pass->features);
    dense_backward(net->layers[KEY_VALUE], pass->dslots, dslots, pass->dslot_table, pass->slots, pass->ones);
    learn(net, SLOT, pass->dslots, mat_rows(net->waves, 0, pass->slots.rows));
}
