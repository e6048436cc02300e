/* The search tree of Monte Carlo tree search (MCTS), stored so that any earlier state of the search can be
 * replayed.
 *
 * A `struct tree` holds only what never changes: the nodes, with the evaluator's priors and win/draw/loss
 * probabilities (WDL), and the leaf at which each simulation ended. A simulation is called a descent here and
 * in records. A `struct snapshot` replays the descents in order, to get the visit counts and mean values at
 * any step. Step t is the tree just after expansion t + 1.
 *
 * Nodes are named by index, and the root is 0. A node's WDL is for the side to move there. An edge, which is
 * the move into a node, has the same index as that node, and its statistics are for the side that moves. */
#pragma once

#include <math.h>
#include <stddef.h>

#include "chess/board.h"

enum { TREE_MAX_EXPANSIONS = 10000, TREE_MAX_DEPTH = 200 };

struct wdl {
    float win, loss; /* probabilities; that of a draw is 1 - win - loss */
};

/* Returns the same probabilities from the opponent's side. */
static inline struct wdl wdl_flip(struct wdl wdl)
{
    return (struct wdl){wdl.loss, wdl.win};
}

/* Returns the expected result, from -1 for a certain loss to 1 for a certain win. */
static inline double wdl_value(struct wdl wdl)
{
    return (double)wdl.win - wdl.loss;
}

/* Priors and WDL are rounded to five decimal places before they enter a tree. Records print five places, so a
 * tree that is read back replays exactly. */
static inline double to_five_places(double value)
{
    return round(value * 1e5) / 1e5 + 0.0; /* adding 0.0 turns -0 into 0 */
}

struct tree_node {
    int parent;              /* -1 for the root */
    int first_child;         /* a node's children have consecutive indices */
    uint8_t children, depth; /* the number of children; plies from the root */
    uint8_t slot;            /* the move's alphabetical rank among its siblings, by UCI string */
    bool terminal;           /* the game is over here */
    struct move move;        /* the move from the parent to this node */
    float prior;             /* the move's prior probability */
    struct wdl wdl;          /* the static evaluation, which the search never updates */
};

/* First-play urgency: the Q of a move with no visits. It is either 0, or minus the static value of the node
 * that the move leads to. tree/batched_search.h has no such value yet, and uses lc0's rule: the parent's mean
 * value, less fpu_reduction * sqrt(the sum of the priors of the visited moves). */
#define UNVISITED_WORDS "zero|static"
enum first_play_value { UNVISITED_ZERO, UNVISITED_STATIC, UNVISITED_PARENT };

/* Zero-initialise a tree before its first use. */
struct tree {
    struct tree_node *nodes; /* in order of creation, so a parent comes before its children */
    int *descents;           /* each descent's leaf; if that node has children, this descent expanded it */
    int node_count, descent_count, expansions;

    /* The search's settings, which a replay needs too. */
    int unvisited;   /* an enum first_play_value */
    int depth_limit; /* nodes at this depth are not expanded */
    double c_puct;   /* the exploration constant of tree/puct_selection.h */
    double fpu_reduction;

    size_t node_capacity, descent_capacity;
};

/* Resets the tree to a single root node. The settings are kept and the memory is reused. */
void tree_begin(struct tree *tree, struct wdl root);
void tree_free(struct tree *tree);

/* Expansion: appends copies of `children` to the tree as the children of `leaf`. Their moves must be
 * distinct. The caller sets each child's move, prior, wdl and terminal, and this function sets the rest. */
void tree_expand(struct tree *tree, int leaf, const struct tree_node *children, int count);

/* Records that a descent ended at `leaf`. A snapshot backpropagates the descent when it next advances. */
void tree_add_descent(struct tree *tree, int leaf);

/* A move's statistics: its visit count, and the sums of the probabilities backpropagated through it. */
struct edge {
    int visits;
    /* These two are used only by tree/batched_search.h. */
    short pending;    /* simulations that pass through the move, and wait for an evaluation */
    short mate_plies; /* n if the move is proven to mate in n plies, counting itself; -n if mated; else 0 */
    double wins, losses;
};

/* The state of a search at one step. Zero-initialise a snapshot before its first use. */
struct snapshot {
    const struct tree *tree;        /* borrowed; it may keep growing */
    struct edge *edges;             /* (node_count) */
    int step;                       /* -1 before the root is expanded */
    int node_count, descents;       /* how many of the tree's nodes and descents exist at this step */
    int height, width;              /* the greatest depth, and the largest number of nodes at one depth */
    int widths[TREE_MAX_DEPTH + 1]; /* the number of nodes at each depth below the root */
    size_t capacity;
};

/* Resets the snapshot to the tree's unexpanded root, reusing the snapshot's memory. */
void snapshot_begin(struct snapshot *snapshot, const struct tree *tree);
void snapshot_free(struct snapshot *snapshot);

/* Moves to the next step, by replaying descents up to and including the next expansion. If no expansion is
 * left, it replays the remaining descents, which gives the final tree, and returns false. */
bool snapshot_advance(struct snapshot *snapshot);

/* For a search that does not replay descents: makes all the tree's nodes part of the snapshot. */
void snapshot_include_new_nodes(struct snapshot *snapshot);

/* Adds to the pending simulations of every edge between the leaf and the root. */
void snapshot_add_pending(struct snapshot *snapshot, int leaf, int count);

/* Returns the node's number of children at this step: 0 if the node has not been expanded yet. */
static inline int snapshot_children(const struct snapshot *snapshot, int node)
{
    const struct tree_node *n = &snapshot->tree->nodes[node];
    return n->first_child < snapshot->node_count ? n->children : 0;
}

/* Backpropagation: adds one visit and the leaf's static WDL to every edge between the leaf and the root,
 * flipping the WDL at each ply. */
void snapshot_backpropagate(struct snapshot *snapshot, int leaf);

/* Returns the mean WDL of the move into `node`. With no visits, that is the node's static WDL, flipped. */
struct wdl snapshot_wdl(const struct snapshot *snapshot, int node);

/* Returns Q, the mean value of the move into `node`. With no visits, Q is the first-play urgency, or
 * 0 under UNVISITED_PARENT. */
double snapshot_q(const struct snapshot *snapshot, int node);

/* Returns the root's child with the highest Q. The first child wins a tie. */
int snapshot_best(const struct snapshot *snapshot);

/* Returns the best root move's lead in Q over the second best, or the maximum of 2 for an only move. */
double snapshot_gap(const struct snapshot *snapshot);
