#include "tree/tree.h"

#include <string.h>

#include "base/memory.h"
#include "chess/notation.h"

void tree_begin(struct tree *tree, struct wdl root)
{
    RESERVE(tree->nodes, tree->node_capacity, 1);
    tree->nodes[0] = (struct tree_node){.parent = -1, .prior = 1, .wdl = root};
    tree->node_count = 1;
    tree->descent_count = tree->expansions = 0;
}

void tree_free(struct tree *tree)
{
    free(tree->nodes);
    free(tree->descents);
}

/* Returns a number that orders moves as strcmp orders their UCI strings. */
static int uci_sort_key(struct move move)
{
    int from = move.from % 8 * 8 + move.from / 8, to = move.to % 8 * 8 + move.to / 8;
    return (from * 64 + to) * 128 + PIECE_LETTERS[move.promotion];
}

void tree_expand(struct tree *tree, int leaf, const struct tree_node *children, int count)
{
    RESERVE(tree->nodes, tree->node_capacity, tree->node_count + count);
    struct tree_node *parent = &tree->nodes[leaf];
    parent->first_child = tree->node_count;
    parent->children = count;
    tree->expansions++;

    int keys[MAX_MOVES];
    for (int i = 0; i < count; i++)
        keys[i] = uci_sort_key(children[i].move);
    for (int i = 0; i < count; i++) {
        struct tree_node child = children[i];
        child.parent = leaf, child.depth = parent->depth + 1;
        child.first_child = child.children = child.slot = 0;
        for (int j = 0; j < count; j++)
            child.slot += keys[j] < keys[i];
        tree->nodes[tree->node_count++] = child;
    }
}

void tree_add_descent(struct tree *tree, int leaf)
{
    RESERVE(tree->descents, tree->descent_capacity, tree->descent_count + 1);
    tree->descents[tree->descent_count++] = leaf;
}

static void add_unvisited_nodes(struct snapshot *s, int count)
{
    RESERVE(s->edges, s->capacity, s->node_count + count);
    memset(s->edges + s->node_count, 0, count * sizeof *s->edges);
    s->node_count += count;
}

void snapshot_begin(struct snapshot *s, const struct tree *tree)
{
    *s = (struct snapshot){tree, s->edges, .step = -1, .capacity = s->capacity};
    add_unvisited_nodes(s, 1);
}

void snapshot_free(struct snapshot *s)
{
    free(s->edges);
}

bool snapshot_advance(struct snapshot *s)
{
    while (s->descents < s->tree->descent_count) {
        int leaf = s->tree->descents[s->descents++];
        const struct tree_node *node = &s->tree->nodes[leaf];
        snapshot_backpropagate(s, leaf);
        if (node->children) {
            add_unvisited_nodes(s, node->children);
            s->height = MAX(s->height, node->depth + 1);
            s->widths[node->depth + 1] += node->children;
            s->width = MAX(s->width, s->widths[node->depth + 1]);
            s->step++;
            return true;
        }
    }
    return false;
}

void snapshot_include_new_nodes(struct snapshot *s)
{
    add_unvisited_nodes(s, s->tree->node_count - s->node_count);
}

void snapshot_add_pending(struct snapshot *s, int leaf, int count)
{
    for (int node = leaf; node; node = s->tree->nodes[node].parent)
        s->edges[node].pending = (short)(s->edges[node].pending + count);
}

void snapshot_backpropagate(struct snapshot *s, int leaf)
{
    struct wdl wdl = s->tree->nodes[leaf].wdl;
    for (int node = leaf; node; node = s->tree->nodes[node].parent) {
        struct edge *edge = &s->edges[node];
        wdl = wdl_flip(wdl);
        edge->visits++;
        edge->wins += wdl.win;
        edge->losses += wdl.loss;
    }
}

struct wdl snapshot_wdl(const struct snapshot *s, int node)
{
    const struct edge *edge = &s->edges[node];
    if (!edge->visits)
        return wdl_flip(s->tree->nodes[node].wdl);
    return (struct wdl){(float)(edge->wins / edge->visits), (float)(edge->losses / edge->visits)};
}

double snapshot_q(const struct snapshot *s, int node)
{
    const struct edge *edge = &s->edges[node];
    if (edge->visits)
        return (edge->wins - edge->losses) / edge->visits;
    return s->tree->unvisited == UNVISITED_STATIC ? wdl_value(snapshot_wdl(s, node)) : 0;
}

/* Returns 0 if the root has no other child. The root's children are the nodes from 1 on, since the root is
 * expanded first. */
static int best_root_child_except(const struct snapshot *s, int excluded)
{
    int best = 0;
    for (int i = 1; i <= snapshot_children(s, 0); i++)
        if (i != excluded && (!best || snapshot_q(s, i) > snapshot_q(s, best)))
            best = i;
    return best;
}

int snapshot_best(const struct snapshot *s)
{
    return best_root_child_except(s, 0);
}

double snapshot_gap(const struct snapshot *s)
{
    int best = best_root_child_except(s, 0), second = best_root_child_except(s, best);
    return second ? snapshot_q(s, best) - snapshot_q(s, second) : 2;
}
