/* The computation graph of one pass of the tree network: which node states to compute, and from which other
 * states. It is built on the host, as lists of row indices that message_passing.c then runs on the back end.
 *
 * A node has one state in each phase. Phase 0 embeds the node's features, odd phases are upward sweeps, and
 * even phases are downward sweeps. A state after phase 0 is the GRU's update of the node's previous state
 * with one message.
 *
 * The graph is built backwards from the requested outputs, so it has only the states that those depend on,
 * each once. Three things are shared: siblings share their parent's downward message; unvisited leaves with
 * equal WDL share their states until a downward message reaches them; and, before the first downward sweep,
 * snapshots of one tree share the states of all nodes that no newer descent has passed through.
 *
 * To build a graph, call message_graph_begin; then message_graph_set_tree, message_graph_advance and
 * message_graph_add_output as often as needed; then message_graph_finish. */
#pragma once

#include "tree/tree.h"
#include "treenn/treenn_config.h"

enum { MAX_SLOTS = UINT8_MAX }; /* the limit on a node's children; tree/tree.h defines a child's slot */
enum { MAX_PHASES = 2 * MAX_ROUNDS + 1, MAX_LEVELS = TREE_MAX_DEPTH + 1, LEAF_BUCKETS = 1 << 15 };

/* A growable array. Its owner frees `at`. */
struct int_list {
    int *at;
    int count;
    size_t capacity;
};

/* Appends `count` uninitialised elements, and returns a pointer to the first. The list may move. */
int *int_list_extend(struct int_list *list, int count);

/* One phase's states and their incoming messages. A "row" is a state's index in the phase's matrices. */
struct graph_phase {
    int count, message_count; /* the numbers of states and of messages */

    /* message_graph_finish sets the rest. It sorts the messages into levels, such that a level depends only
     * on lower levels and on the previous phase. Level l has the messages from starts[l] to starts[l + 1] -
     * 1. The messages of level 0 are zero. */
    int levels, starts[MAX_LEVELS + 1];

    /* Message i is computed from the rows sources[first[i]] to sources[first[i + 1] - 1] of the source phase.
     * Those are a node's children in slot order, or its parent. */
    struct int_list first, sources;
    struct int_list receivers; /* message i goes to the rows from receivers[i] to receivers[i + 1] - 1 */
    struct int_list previous;  /* for each row, the row of the same node's state in the previous phase */

    /* Private. States and messages are in order of creation here, and not in order of rows. */
    struct state *states;
    struct message *messages;
    size_t state_capacity, message_capacity;
    struct int_list senders;     /* the messages' sources, as indices of states */
    struct int_list node_states; /* each node's state in the current snapshot, or -1 if it has none yet */
};

/* The caller sets `config` and zeroes the rest. */
struct message_graph {
    const struct treenn_config *config;
    struct snapshot snapshot; /* the snapshot that outputs are being added from */

    struct graph_phase phases[MAX_PHASES];
    float *features;         /* (states of phase 0, treenn_feature_count) */
    struct int_list outputs; /* after message_graph_finish, each output's row in the last phase */
    int states;              /* the number of states in all phases together */
    int slots;               /* the largest number of children of any node */

    /* Private. */
    size_t feature_capacity;
    int leaf_buckets[LEAF_BUCKETS]; /* a hash table from an unvisited leaf's WDL to its phase-0 state */
};

static inline int message_graph_last_phase(const struct message_graph *graph)
{
    return 2 * (int)graph->config->rounds;
}

/* Returns the phase whose states send the messages of `phase`: the same phase in a sequential sweep, and the
 * previous phase in a synchronous sweep. */
static inline int message_graph_source_phase(const struct message_graph *graph, int phase)
{
    return phase - (graph->config->sweep == SWEEP_SYNCHRONOUS);
}

/* Empties the graph, keeping its memory. */
void message_graph_begin(struct message_graph *graph);
void message_graph_free(struct message_graph *graph);

/* Points the snapshot at a tree's unexpanded root. The tree is borrowed while outputs are added from it. */
void message_graph_set_tree(struct message_graph *graph, const struct tree *tree);

/* Moves the snapshot forward to `step`. Any step after the last gives the final tree. */
void message_graph_advance(struct message_graph *graph, int step);

/* Writes the node's children in the snapshot to `children`, in slot order, and returns their number. */
int message_graph_children(struct message_graph *graph, int node, int *children);

/* Makes the node's final state in the snapshot the next output, adding every state that it depends on. */
void message_graph_add_output(struct message_graph *graph, int node);

/* Assigns the rows and builds the index lists. Call it once, after the last output has been added. */
void message_graph_finish(struct message_graph *graph);
