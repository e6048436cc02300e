#include "treenn/message_graph.h"

#include <string.h>

#include "base/hash.h"
#include "base/memory.h"

struct state {
    int old, message;
    int row;     /* at first, its place among those that hear that message */
    int told;    /* the message that it sends down, or -1 */
    int unheard; /* the state that follows it if it hears nothing, or -1 */

    int next_leaf; /* in the bucket of an unvisited leaf, */
    uint64_t leaf; /* and that leaf's chances */
};

struct message {
    int level, row;
    int first, count; /* it is from circuit.heard[first...] */
    int receivers;
};

int *int_list_extend(struct int_list *list, int count)
{
    if ((size_t)list->count + count >= list->capacity)
        RESERVE(list->at, list->capacity, list->count + count + 1);
    list->count += count;
    return list->at + list->count - count;
}

static int *refill(struct int_list *list, int count)
{
    list->count = 0;
    return int_list_extend(list, count);
}

void message_graph_begin(struct message_graph *w)
{
    for (int p = 0; p <= message_graph_last(w); p++)
        w->phases[p].count = w->phases[p].messages = w->phases[p].heard.count = 0;
    w->outputs.count = w->states = w->slots = 0;
    memset(w->leaves, -1, sizeof w->leaves);
}

void message_graph_free(struct message_graph *w)
{
    for (struct graph_phase *p = w->phases; p < w->phases + MAX_PHASES; p++) {
        free(p->old.at), free(p->first.at), free(p->sources.at), free(p->receivers.at);
        free(p->states), free(p->mail), free(p->heard.at), free(p->known.at);
    }
    free(w->features);
    free(w->outputs.at);
    snapshot_free(&w->snapshot);
}

/* ---- Following a tree ---- */

static void forget_from(struct message_graph *w, int phase)
{
    int nodes = w->snapshot.tree->node_count;
    for (; phase <= message_graph_last(w); phase++)
        memset(refill(&w->phases[phase].known, nodes), -1, nodes * sizeof(int));
}

void message_graph_enter(struct message_graph *w, const struct tree *tree)
{
    snapshot_begin(&w->snapshot, tree);
    forget_from(w, 0);
}

/* Until the first downward sweep a state depends on its node's subtree alone, so a descent changes only those
 * on its path. */
void message_graph_advance(struct message_graph *w, int step)
{
    struct snapshot *s = &w->snapshot;
    int descent = s->descents;
    while (s->step < step && snapshot_advance(s))
        ;
    for (; descent < s->descents; descent++)
        for (int node = s->tree->descents[descent]; node >= 0; node = s->tree->nodes[node].parent)
            w->phases[0].known.at[node] = w->phases[1].known.at[node] = -1;
    forget_from(w, 2);
}

int message_graph_children(struct message_graph *w, int node, int *children)
{
    const struct tree_node *nodes = w->snapshot.tree->nodes;
    int count = snapshot_children(&w->snapshot, node), first = nodes[node].first_child;
    for (int child = first; child < first + count; child++)
        children[nodes[child].slot] = child;
    w->slots = MAX(w->slots, count);
    return count;
}

/* ---- Making states ---- */

static int add_state(struct message_graph *w, int phase, struct state state)
{
    struct graph_phase *p = &w->phases[phase];
    state.row = phase ? p->mail[state.message].receivers++ : p->count;
    state.told = state.unheard = -1;
    RESERVE(p->states, p->state_capacity, p->count + 1);
    p->states[p->count] = state;
    w->states++;
    return p->count++;
}

/* The mean of what has been backed up through a node, from its own side. No edge keeps that for the root. */
static double backed_up(const struct snapshot *s, int node)
{
    if (node)
        return -wdl_value(snapshot_wdl(s, node));
    double sum = wdl_value(s->tree->nodes[0].wdl);
    for (int child = 1; child <= snapshot_children(s, 0); child++)
        sum += s->edges[child].wins - s->edges[child].losses;
    return sum / MAX(1, s->descents);
}

static int embed(struct message_graph *w, int node, struct state state)
{
    const struct snapshot *s = &w->snapshot;
    float win = s->tree->nodes[node].wdl.win, loss = s->tree->nodes[node].wdl.loss, value = win - loss;
    const float features[SEARCH_FEATURES] = {value,
                                             win,
                                             1 - win - loss,
                                             loss,
                                             win + loss - value * value,
                                             (float)backed_up(s, node),
                                             (float)log1p(node ? s->edges[node].visits : s->descents)};
    size_t count = treenn_config_features(w->shape), at = w->phases[0].count * count;
    RESERVE(w->features, w->feature_capacity, at + count);
    memcpy(w->features + at, features, count * sizeof *features);
    return add_state(w, 0, state);
}

static int first_state(struct message_graph *w, int node)
{
    if (!node || w->snapshot.edges[node].visits)
        return embed(w, node, (struct state){0});
    uint64_t leaf;
    _Static_assert(sizeof leaf == sizeof(struct wdl), "the chances are their own key");
    memcpy(&leaf, &w->snapshot.tree->nodes[node].wdl, sizeof leaf);
    int *bucket = &w->leaves[rng_next(&(struct rng){leaf}) % LEAF_BUCKETS];
    for (int i = *bucket; i >= 0; i = w->phases[0].states[i].next_leaf)
        if (w->phases[0].states[i].leaf == leaf)
            return i;
    return *bucket = embed(w, node, (struct state){.leaf = leaf, .next_leaf = *bucket});
}

static int state_of(struct message_graph *w, int node, int phase);

static int add_message(struct message_graph *w, int phase, int first, int count)
{
    struct graph_phase *p = &w->phases[phase];
    struct message message = {.level = count > 0, .first = first, .count = count};
    for (int i = first; i < first + count && message_graph_source(w, phase) == phase; i++)
        message.level = MAX(message.level, p->mail[p->states[p->heard.at[i]].message].level + 1);
    RESERVE(p->mail, p->mail_capacity, p->messages + 1);
    p->mail[p->messages] = message;
    return p->messages++;
}

static int from_children(struct message_graph *w, int node, int phase)
{
    struct int_list *heard = &w->phases[phase].heard;
    int first = heard->count, count = snapshot_children(&w->snapshot, node);
    message_graph_children(w, node, int_list_extend(heard, count));
    for (int i = first; i < first + count; i++) {
        int child = state_of(w, heard->at[i], message_graph_source(w, phase)); /* which may move the list */
        heard->at[i] = child;
    }
    return add_message(w, phase, first, count);
}

static int from_parent(struct message_graph *w, int node, int phase)
{
    struct int_list *heard = &w->phases[phase].heard;
    int source = message_graph_source(w, phase),
        parent = state_of(w, w->snapshot.tree->nodes[node].parent, source);
    int *told = &w->phases[source].states[parent].told;
    if (*told < 0) {
        *int_list_extend(heard, 1) = parent;
        *told = add_message(w, phase, heard->count - 1, 1);
    }
    return *told;
}

static int next_state(struct message_graph *w, int node, int phase)
{
    int old = state_of(w, node, phase - 1);
    bool upward = phase % 2;
    if (upward ? snapshot_children(&w->snapshot, node) : node) {
        int message = upward ? from_children(w, node, phase) : from_parent(w, node, phase);
        return add_state(w, phase, (struct state){old, .message = message});
    }
    int *unheard = &w->phases[phase - 1].states[old].unheard;
    if (*unheard < 0)
        *unheard = add_state(w, phase, (struct state){old, .message = add_message(w, phase, 0, 0)});
    return *unheard;
}

static int state_of(struct message_graph *w, int node, int phase)
{
    int *known = &w->phases[phase].known.at[node];
    if (*known < 0)
        *known = phase ? next_state(w, node, phase) : first_state(w, node);
    return *known;
}

void message_graph_want(struct message_graph *w, int node)
{
    *int_list_extend(&w->outputs, 1) = state_of(w, node, message_graph_last(w));
}

/* ---- Putting them in rows ---- */

static void sort_by_level(struct graph_phase *p)
{
    int next[MAX_LEVELS] = {0};
    p->levels = 0;
    for (const struct message *m = p->mail; m < p->mail + p->messages; m++) {
        next[m->level]++;
        p->levels = MAX(p->levels, m->level + 1);
    }
    for (int level = 0; level < p->levels; level++) {
        p->starts[level + 1] = p->starts[level] + next[level];
        next[level] = p->starts[level];
    }
    for (struct message *m = p->mail; m < p->mail + p->messages; m++)
        m->row = next[m->level]++;
}

static void list_rows(struct graph_phase *p, const struct graph_phase *source)
{
    int *first = refill(&p->first, p->messages + 1), *sources = refill(&p->sources, p->heard.count),
        *receivers = refill(&p->receivers, p->messages + 1), *old = refill(&p->old, p->count);
    first[0] = receivers[0] = 0;
    for (const struct message *m = p->mail; m < p->mail + p->messages; m++)
        first[m->row + 1] = m->count, receivers[m->row + 1] = m->receivers;
    for (int row = 0; row < p->messages; row++)
        first[row + 1] += first[row], receivers[row + 1] += receivers[row];
    for (struct state *s = p->states; s < p->states + p->count; s++)
        old[s->row += receivers[p->mail[s->message].row]] = p[-1].states[s->old].row;
    for (const struct message *m = p->mail; m < p->mail + p->messages; m++)
        for (int i = 0; i < m->count; i++)
            sources[first[m->row] + i] = source->states[p->heard.at[m->first + i]].row;
}

void message_graph_finish(struct message_graph *w)
{
    for (int p = 1; p <= message_graph_last(w); p++) {
        sort_by_level(&w->phases[p]);
        list_rows(&w->phases[p], &w->phases[message_graph_source(w, p)]);
    }
    for (int i = 0; i < w->outputs.count; i++)
        w->outputs.at[i] = w->phases[message_graph_last(w)].states[w->outputs.at[i]].row;
}
