/* A PUCT search tree, and its history. docs/metacontrol.md has the method.
 *
 * A tree holds what the evaluator said and where each descent ended. Visits and means follow from those, so a
 * snapshot replays them, and can stand at any moment of the growth.
 *
 * A node's chances are those of the side to move there, and an edge's those of the side that makes the move.
 */
#pragma once

#include <math.h>
#include <stddef.h>

#include "chess/board.h"

enum { TREE_MAX_EXPANSIONS = 10000, TREE_MAX_DEPTH = 200 };

struct wdl {
    float win, loss; /* a draw has the rest */
};

static inline struct wdl wdl_flip(struct wdl wdl)
{
    return (struct wdl){wdl.loss, wdl.win};
}

static inline double wdl_value(struct wdl wdl)
{
    return (double)wdl.win - wdl.loss;
}

/* A tree's numbers are kept so, and a record of it loses nothing. */
static inline double to_five_places(double value)
{
    return round(value * 1e5) / 1e5 + 0.0; /* never -0 */
}

struct tree_node {
    int parent;      /* -1 for the root */
    int first_child; /* children are neighbours, in the evaluator's order */
    uint8_t children, depth;
    uint8_t slot; /* its rank among its siblings, by UCI string */
    bool terminal;
    struct move move; /* from its parent */
    float prior;
    struct wdl wdl; /* static */
};

/* What stands for the Q of a move with no visit: 0, or minus its child's static value. */
#define UNVISITED_WORDS "zero|static"
enum first_play_value { UNVISITED_ZERO, UNVISITED_STATIC };

struct tree {                /* zeroed at first */
    struct tree_node *nodes; /* in the order of their making */
    int *descents;           /* the node at which each ended; the first to reach an inner node expanded it */
    int node_count, descent_count, expansions;
    int unvisited, depth_limit;
    double c_puct;
    size_t node_capacity, descent_capacity;
};

/* Leaves the root alone, and keeps the three settings and the memory. */
void tree_begin(struct tree *tree, struct wdl root);
void tree_free(struct tree *tree);

/* Gives a leaf children with distinct moves, of which only move, prior, chances and terminal are read. */
void tree_expand(struct tree *tree, int leaf, const struct tree_node *children, int count);
void tree_add_descent(struct tree *tree, int leaf);

/* What has been backed up through the move into a node. */
struct edge {
    int visits;
    double wins, losses;
};

/* Step t is the tree just after expansion t + 1. */
struct snapshot { /* zeroed at first */
    const struct tree *tree;
    struct edge *edges;       /* by node */
    int step;                 /* -1 before the root is expanded */
    int node_count, descents; /* so far */
    int height, width;        /* the greatest depth, and the most nodes at one depth */
    int widths[TREE_MAX_DEPTH + 1];
    size_t capacity;
};

void snapshot_begin(struct snapshot *snapshot, const struct tree *tree);
void snapshot_free(struct snapshot *snapshot);

/* Replays up to the next expansion. If there is none it replays the rest, giving the final tree, and is
 * false.
 */
bool snapshot_advance(struct snapshot *snapshot);

static inline int snapshot_children(const struct snapshot *snapshot, int node)
{
    const struct tree_node *n = &snapshot->tree->nodes[node];
    return n->first_child < snapshot->node_count ? n->children : 0;
}

/* One more visit, with that node's static chances, along the path to it. */
void snapshot_backpropagate(struct snapshot *snapshot, int leaf);

/* Of the move into a node: its mean chances, or with no visit the node's own, flipped; and its Q. */
struct wdl snapshot_wdl(const struct snapshot *snapshot, int node);
double snapshot_q(const struct snapshot *snapshot, int node);

int snapshot_best(const struct snapshot *snapshot);   /* the root's child of highest Q; the first on ties */
double snapshot_gap(const struct snapshot *snapshot); /* its lead over the second; 2 for an only move */
