#include "treenn/message_graph.h"

#include <string.h>

#include "base/hash.h"
#include "base/memory.h"

struct state {
    int previous, message;  /* the GRU's inputs: a state of the previous phase, and a message of this phase */
    int row;                /* until the graph is finished, the state's rank among its message's receivers */
    int down_message;       /* the message that this state sends to its node's children, or -1 */
    int zero_message_state; /* the next phase's update of this state with a zero message, or -1 */

    /* For the phase-0 state of an unvisited leaf only. */
    int next_leaf;     /* the next state in the same hash bucket, or -1 */
    uint64_t leaf_key; /* the bits of the leaf's WDL */
};

struct message {
    int level, row;
    int first, count; /* the message's range in its phase's `senders`; a zero message has a count of 0 */
    int receivers;    /* the number of states that receive the message */
};

int *int_list_extend(struct int_list *list, int count)
{
    if ((size_t)list->count + count >= list->capacity)
        RESERVE(list->at, list->capacity, list->count + count + 1);
    list->count += count;
    return list->at + list->count - count;
}

static int *reset_list(struct int_list *list, int count)
{
    list->count = 0;
    return int_list_extend(list, count);
}

void message_graph_begin(struct message_graph *graph)
{
    for (int p = 0; p <= message_graph_last_phase(graph); p++)
        graph->phases[p].count = graph->phases[p].message_count = graph->phases[p].senders.count = 0;
    graph->outputs.count = graph->states = graph->slots = 0;
    memset(graph->leaf_buckets, -1, sizeof graph->leaf_buckets);
}

void message_graph_free(struct message_graph *graph)
{
    for (struct graph_phase *p = graph->phases; p < graph->phases + MAX_PHASES; p++) {
        free(p->previous.at), free(p->first.at), free(p->sources.at), free(p->receivers.at);
        free(p->states), free(p->messages), free(p->senders.at), free(p->node_states.at);
    }
    free(graph->features);
    free(graph->outputs.at);
    snapshot_free(&graph->snapshot);
}

/* ---- Moving the snapshot ---- */

/* Forgets which state each node has in `phase` and all later phases. The states stay in the graph. */
static void invalidate_phases_from(struct message_graph *graph, int phase)
{
    int nodes = graph->snapshot.tree->node_count;
    for (; phase <= message_graph_last_phase(graph); phase++)
        memset(reset_list(&graph->phases[phase].node_states, nodes), -1, nodes * sizeof(int));
}

void message_graph_set_tree(struct message_graph *graph, const struct tree *tree)
{
    snapshot_begin(&graph->snapshot, tree);
    invalidate_phases_from(graph, 0);
}

/* Before the first downward sweep, a node's state depends only on its subtree. In phases 0 and 1, a new
 * descent therefore invalidates only the nodes on its path. */
void message_graph_advance(struct message_graph *graph, int step)
{
    struct snapshot *s = &graph->snapshot;
    int descent = s->descents;
    while (s->step < step && snapshot_advance(s))
        ;
    for (; descent < s->descents; descent++)
        for (int node = s->tree->descents[descent]; node >= 0; node = s->tree->nodes[node].parent)
            graph->phases[0].node_states.at[node] = graph->phases[1].node_states.at[node] = -1;
    invalidate_phases_from(graph, 2);
}

int message_graph_children(struct message_graph *graph, int node, int *children)
{
    const struct tree_node *nodes = graph->snapshot.tree->nodes;
    int count = snapshot_children(&graph->snapshot, node), first = nodes[node].first_child;
    for (int child = first; child < first + count; child++)
        children[nodes[child].slot] = child;
    graph->slots = MAX(graph->slots, count);
    return count;
}

/* ---- Adding states and messages ---- */

static int add_state(struct message_graph *graph, int phase, struct state state)
{
    struct graph_phase *p = &graph->phases[phase];
    state.row = phase ? p->messages[state.message].receivers++ : p->count;
    state.down_message = state.zero_message_state = -1;
    RESERVE(p->states, p->state_capacity, p->count + 1);
    p->states[p->count] = state;
    graph->states++;
    return p->count++;
}

/* Returns the mean value backpropagated through a node, for the side to move there. The root has no edge, so
 * its mean comes from its children's edges and its own static value, which counts for the first descent. */
static double mean_backpropagated_value(const struct snapshot *s, int node)
{
    if (node)
        return -wdl_value(snapshot_wdl(s, node));
    double sum = wdl_value(s->tree->nodes[0].wdl);
    for (int child = 1; child <= snapshot_children(s, 0); child++)
        sum += s->edges[child].wins - s->edges[child].losses;
    return sum / MAX(1, s->descents);
}

static int add_embedding_state(struct message_graph *graph, int node, struct state state)
{
    const struct snapshot *s = &graph->snapshot;
    float win = s->tree->nodes[node].wdl.win, loss = s->tree->nodes[node].wdl.loss, value = win - loss;
    const float features[SEARCH_FEATURES] = {value,
                                             win,
                                             1 - win - loss,
                                             loss,
                                             win + loss - value * value,
                                             (float)mean_backpropagated_value(s, node),
                                             (float)log1p(node ? s->edges[node].visits : s->descents)};
    size_t count = treenn_feature_count(graph->config), at = graph->phases[0].count * count;
    RESERVE(graph->features, graph->feature_capacity, at + count);
    memcpy(graph->features + at, features, count * sizeof *features);
    return add_state(graph, 0, state);
}

/* Returns the node's phase-0 state. An unvisited leaf's features depend only on its WDL, so such leaves share
 * a state if their WDL is equal. Stockfish reports thousandths, which makes most leaves duplicates. */
static int initial_state(struct message_graph *graph, int node)
{
    if (!node || graph->snapshot.edges[node].visits)
        return add_embedding_state(graph, node, (struct state){0});
    uint64_t leaf_key;
    _Static_assert(sizeof leaf_key == sizeof(struct wdl), "a WDL must fit its hash key exactly");
    memcpy(&leaf_key, &graph->snapshot.tree->nodes[node].wdl, sizeof leaf_key);
    int *bucket = &graph->leaf_buckets[rng_next(&(struct rng){leaf_key}) % LEAF_BUCKETS];
    for (int i = *bucket; i >= 0; i = graph->phases[0].states[i].next_leaf)
        if (graph->phases[0].states[i].leaf_key == leaf_key)
            return i;
    return *bucket =
               add_embedding_state(graph, node, (struct state){.leaf_key = leaf_key, .next_leaf = *bucket});
}

static int state_of(struct message_graph *graph, int node, int phase);

/* Adds a message from `count` senders. Its level is 0 if it has none. Otherwise its level is at least 1, and
 * above the level of every sender in the same phase. */
static int add_message(struct message_graph *graph, int phase, int first, int count)
{
    struct graph_phase *p = &graph->phases[phase];
    struct message message = {.level = count > 0, .first = first, .count = count};
    for (int i = first; i < first + count && message_graph_source_phase(graph, phase) == phase; i++)
        message.level = MAX(message.level, p->messages[p->states[p->senders.at[i]].message].level + 1);
    RESERVE(p->messages, p->message_capacity, p->message_count + 1);
    p->messages[p->message_count] = message;
    return p->message_count++;
}

static int message_from_children(struct message_graph *graph, int node, int phase)
{
    struct int_list *senders = &graph->phases[phase].senders;
    int first = senders->count, count = snapshot_children(&graph->snapshot, node);
    message_graph_children(graph, node, int_list_extend(senders, count));
    for (int i = first; i < first + count; i++) {
        /* state_of may move the list, so index the list again after the call. */
        int child = state_of(graph, senders->at[i], message_graph_source_phase(graph, phase));
        senders->at[i] = child;
    }
    return add_message(graph, phase, first, count);
}

/* The first child to ask creates the message, and its siblings reuse it. */
static int message_from_parent(struct message_graph *graph, int node, int phase)
{
    struct int_list *senders = &graph->phases[phase].senders;
    int source = message_graph_source_phase(graph, phase),
        parent = state_of(graph, graph->snapshot.tree->nodes[node].parent, source);
    int *down_message = &graph->phases[source].states[parent].down_message;
    if (*down_message < 0) {
        *int_list_extend(senders, 1) = parent;
        *down_message = add_message(graph, phase, senders->count - 1, 1);
    }
    return *down_message;
}

/* Returns the node's state in a phase after 0. A leaf going up and the root going down receive a zero
 * message. That update depends only on the previous state, so nodes that shared one also share the result. */
static int updated_state(struct message_graph *graph, int node, int phase)
{
    int previous = state_of(graph, node, phase - 1);
    bool upward = phase % 2;
    if (upward ? snapshot_children(&graph->snapshot, node) : node) {
        int message =
            upward ? message_from_children(graph, node, phase) : message_from_parent(graph, node, phase);
        return add_state(graph, phase, (struct state){previous, .message = message});
    }
    int *zero_message_state = &graph->phases[phase - 1].states[previous].zero_message_state;
    if (*zero_message_state < 0)
        *zero_message_state =
            add_state(graph, phase, (struct state){previous, .message = add_message(graph, phase, 0, 0)});
    return *zero_message_state;
}

/* Returns the node's state in a phase, first adding the state and its dependencies if it is new. */
static int state_of(struct message_graph *graph, int node, int phase)
{
    int *state = &graph->phases[phase].node_states.at[node];
    if (*state < 0)
        *state = phase ? updated_state(graph, node, phase) : initial_state(graph, node);
    return *state;
}

void message_graph_add_output(struct message_graph *graph, int node)
{
    *int_list_extend(&graph->outputs, 1) = state_of(graph, node, message_graph_last_phase(graph));
}

/* ---- Assigning rows ---- */

/* Gives each message its row, by a counting sort on the level. */
static void sort_by_level(struct graph_phase *p)
{
    int next[MAX_LEVELS] = {0};
    p->levels = 0;
    for (const struct message *m = p->messages; m < p->messages + p->message_count; m++) {
        next[m->level]++;
        p->levels = MAX(p->levels, m->level + 1);
    }
    for (int level = 0; level < p->levels; level++) {
        p->starts[level + 1] = p->starts[level] + next[level];
        next[level] = p->starts[level];
    }
    for (struct message *m = p->messages; m < p->messages + p->message_count; m++)
        m->row = next[m->level]++;
}

/* Builds `first` and `receivers` as prefix sums over the sorted messages. That gives each state its row,
 * after which `previous` and `sources` can be translated from states to rows. */
static void build_index_lists(struct graph_phase *p, const struct graph_phase *source)
{
    int *first = reset_list(&p->first, p->message_count + 1),
        *sources = reset_list(&p->sources, p->senders.count),
        *receivers = reset_list(&p->receivers, p->message_count + 1),
        *previous = reset_list(&p->previous, p->count);
    first[0] = receivers[0] = 0;
    for (const struct message *m = p->messages; m < p->messages + p->message_count; m++)
        first[m->row + 1] = m->count, receivers[m->row + 1] = m->receivers;
    for (int row = 0; row < p->message_count; row++)
        first[row + 1] += first[row], receivers[row + 1] += receivers[row];
    for (struct state *s = p->states; s < p->states + p->count; s++)
        previous[s->row += receivers[p->messages[s->message].row]] = p[-1].states[s->previous].row;
    for (const struct message *m = p->messages; m < p->messages + p->message_count; m++)
        for (int i = 0; i < m->count; i++)
            sources[first[m->row] + i] = source->states[p->senders.at[m->first + i]].row;
}

void message_graph_finish(struct message_graph *graph)
{
    for (int p = 1; p <= message_graph_last_phase(graph); p++) {
        sort_by_level(&graph->phases[p]);
        build_index_lists(&graph->phases[p], &graph->phases[message_graph_source_phase(graph, p)]);
    }
    for (int i = 0; i < graph->outputs.count; i++)
        graph->outputs.at[i] =
            graph->phases[message_graph_last_phase(graph)].states[graph->outputs.at[i]].row;
}
