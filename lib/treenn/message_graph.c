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
    int hearers;
};

int *numbers_extend(struct numbers *list, int count)
{
    if ((size_t)list->count + count >= list->capacity)
        RESERVE(list->at, list->capacity, list->count + count + 1);
    list->count += count;
    return list->at + list->count - count;
}

static int *refill(struct numbers *list, int count)
{
    list->count = 0;
    return numbers_extend(list, count);
}

void wiring_begin(struct wiring *w)
{
    for (int p = 0; p <= wiring_last(w); p++)
        w->phases[p].count = w->phases[p].messages = w->phases[p].heard.count = 0;
    w->outputs.count = w->states = w->slots = 0;
    memset(w->leaves, -1, sizeof w->leaves);
}

void wiring_free(struct wiring *w)
{
    for (struct circuit *p = w->phases; p < w->phases + MAX_PHASES; p++) {
        free(p->old.at), free(p->first.at), free(p->sources.at), free(p->hearers.at);
        free(p->states), free(p->mail), free(p->heard.at), free(p->known.at);
    }
    free(w->features);
    free(w->outputs.at);
    snapshot_free(&w->snapshot);
}

/* ---- Following a tree ---- */

static void forget_from(struct wiring *w, int phase)
{
    int nodes = w->snapshot.tree->node_count;
    for (; phase <= wiring_last(w); phase++)
        memset(refill(&w->phases[phase].known, nodes), -1, nodes * sizeof(int));
}

void wiring_enter(struct wiring *w, const struct tree *tree)
{
    snapshot_begin(&w->snapshot, tree);
    forget_from(w, 0);
}

/* Until the first downward sweep a state depends on its node's subtree alone, so a descent changes only those
 * on its path. */
void wiring_advance(struct wiring *w, int step)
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

int wiring_children(struct wiring *w, int node, int *children)
{
    const struct node *nodes = w->snapshot.tree->nodes;
    int count = snapshot_children(&w->snapshot, node), first = nodes[node].first_child;
    for (int child = first; child < first + count; child++)
        children[nodes[child].slot] = child;
    w->slots = MAX(w->slots, count);
    return count;
}

/* ---- Making states ---- */

static int add_state(struct wiring *w, int phase, struct state state)
{
    struct circuit *p = &w->phases[phase];
    state.row = phase ? p->mail[state.message].hearers++ : p->count;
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
        return -wdl_value(snapshot_chances(s, node));
    double sum = wdl_value(s->tree->nodes[0].chances);
    for (int child = 1; child <= snapshot_children(s, 0); child++)
        sum += s->edges[child].wins - s->edges[child].losses;
    return sum / MAX(1, s->descents);
}

static int embed(struct wiring *w, int node, struct state state)
{
    const struct snapshot *s = &w->snapshot;
    float win = s->tree->nodes[node].chances.win, loss = s->tree->nodes[node].chances.loss,
          value = win - loss;
    const float features[SEARCH_FEATURES] = {value,
                                             win,
                                             1 - win - loss,
                                             loss,
                                             win + loss - value * value,
                                             (float)backed_up(s, node),
                                             (float)log1p(node ? s->edges[node].visits : s->descents)};
    size_t count = shape_features(w->shape), at = w->phases[0].count * count;
    RESERVE(w->features, w->feature_capacity, at + count);
    memcpy(w->features + at, features, count * sizeof *features);
    return add_state(w, 0, state);
}

static int first_state(struct wiring *w, int node)
{
    if (!node || w->snapshot.edges[node].visits)
        return embed(w, node, (struct state){0});
    uint64_t leaf;
    _Static_assert(sizeof leaf == sizeof(struct wdl), "the chances are their own key");
    memcpy(&leaf, &w->snapshot.tree->nodes[node].chances, sizeof leaf);
    int *bucket = &w->leaves[rng_next(&(struct rng){leaf}) % LEAF_BUCKETS];
    for (int i = *bucket; i >= 0; i = w->phases[0].states[i].next_leaf)
        if (w->phases[0].states[i].leaf == leaf)
            return i;
    return *bucket = embed(w, node, (struct state){.leaf = leaf, .next_leaf = *bucket});
}

static int state_of(struct wiring *w, int node, int phase);

static int add_message(struct wiring *w, int phase, int first, int count)
{
    struct circuit *p = &w->phases[phase];
    struct message message = {.level = count > 0, .first = first, .count = count};
    for (int i = first; i < first + count && wiring_source(w, phase) == phase; i++)
        message.level = MAX(message.level, p->mail[p->states[p->heard.at[i]].message].level + 1);
    RESERVE(p->mail, p->mail_capacity, p->messages + 1);
    p->mail[p->messages] = message;
    return p->messages++;
}

static int from_children(struct wiring *w, int node, int phase)
{
    struct numbers *heard = &w->phases[phase].heard;
    int first = heard->count, count = snapshot_children(&w->snapshot, node);
    wiring_children(w, node, numbers_extend(heard, count));
    for (int i = first; i < first + count; i++) {
        int child = state_of(w, heard->at[i], wiring_source(w, phase)); /* which may move the list */
        heard->at[i] = child;
    }
    return add_message(w, phase, first, count);
}

static int from_parent(struct wiring *w, int node, int phase)
{
    struct numbers *heard = &w->phases[phase].heard;
    int source = wiring_source(w, phase), parent = state_of(w, w->snapshot.tree->nodes[node].parent, source);
    int *told = &w->phases[source].states[parent].told;
    if (*told < 0) {
        *numbers_extend(heard, 1) = parent;
        *told = add_message(w, phase, heard->count - 1, 1);
    }
    return *told;
}

static int next_state(struct wiring *w, int node, int phase)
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

static int state_of(struct wiring *w, int node, int phase)
{
    int *known = &w->phases[phase].known.at[node];
    if (*known < 0)
        *known = phase ? next_state(w, node, phase) : first_state(w, node);
    return *known;
}

void wiring_want(struct wiring *w, int node)
{
    *numbers_extend(&w->outputs, 1) = state_of(w, node, wiring_last(w));
}

/* ---- Putting them in rows ---- */

static void sort_by_level(struct circuit *p)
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

static void list_rows(struct circuit *p, const struct circuit *source)
{
    int *first = refill(&p->first, p->messages + 1), *sources = refill(&p->sources, p->heard.count),
        *hearers = refill(&p->hearers, p->messages + 1), *old = refill(&p->old, p->count);
    first[0] = hearers[0] = 0;
    for (const struct message *m = p->mail; m < p->mail + p->messages; m++)
        first[m->row + 1] = m->count, hearers[m->row + 1] = m->hearers;
    for (int row = 0; row < p->messages; row++)
        first[row + 1] += first[row], hearers[row + 1] += hearers[row];
    for (struct state *s = p->states; s < p->states + p->count; s++)
        old[s->row += hearers[p->mail[s->message].row]] = p[-1].states[s->old].row;
    for (const struct message *m = p->mail; m < p->mail + p->messages; m++)
        for (int i = 0; i < m->count; i++)
            sources[first[m->row] + i] = source->states[p->heard.at[m->first + i]].row;
}

void wiring_finish(struct wiring *w)
{
    for (int p = 1; p <= wiring_last(w); p++) {
        sort_by_level(&w->phases[p]);
        list_rows(&w->phases[p], &w->phases[wiring_source(w, p)]);
    }
    for (int i = 0; i < w->outputs.count; i++)
        w->outputs.at[i] = w->phases[wiring_last(w)].states[w->outputs.at[i]].row;
}
