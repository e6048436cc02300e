/* Which states a pass computes, and from which others. It is worked out on the host.
 *
 * A node has a state in each phase: 0 is its features' embedding, an odd phase is an upward sweep, and an
 * even one a downward sweep. A state is made only when a wanted one needs it, and only once: unvisited leaves
 * that were evaluated alike share theirs, and so do the snapshots of a tree, wherever it has not changed. */
#pragma once

#include "tree/tree.h"
#include "treenn/treenn_config.h"

enum { MAX_SLOTS = UINT8_MAX };
enum { MAX_PHASES = 2 * MAX_ROUNDS + 1, MAX_LEVELS = TREE_MAX_DEPTH + 1, LEAF_BUCKETS = 1 << 15 };

struct int_list { /* a growing list */
    int *at;
    int count;
    size_t capacity;
};

/* Makes a list longer by `count`, and returns the first of the new. */
int *int_list_extend(struct int_list *list, int count);

/* The states of one phase, and the messages that they hear. Going down, siblings hear the same one. */
struct graph_phase {
    int count, messages;

    /* From message_graph_finish. Level l has the messages starts[l] up to starts[l + 1], which come from the
     * states of lower levels or of the phase before. Those of level 0 are zero. */
    int levels, starts[MAX_LEVELS + 1];
    struct int_list first,
        sources; /* message i is from the rows sources[first[i]...]: a parent, or children by slot */
    struct int_list receivers; /* and for the rows from hearers[i] up to hearers[i + 1] */
    struct int_list old;       /* each row's in the phase before */

    /* Private. */
    struct state *states;
    struct message *mail;
    size_t state_capacity, mail_capacity;
    struct int_list heard; /* the sources, as states */
    struct int_list known; /* each node's state in the snapshot, or -1 */
};

struct message_graph { /* zeroed at first, but for the shape */
    const struct treenn_config *shape;
    struct snapshot snapshot;

    struct graph_phase phases[MAX_PHASES];
    float *features;         /* a row for each state of phase 0 */
    struct int_list outputs; /* the last phase's row for each that was wanted, from message_graph_finish */
    int states, slots;       /* in all phases; and the most children that any node has */

    /* Private. */
    size_t feature_capacity;
    int leaves[LEAF_BUCKETS]; /* a hash table of their embeddings */
};

static inline int message_graph_last(const struct message_graph *w)
{
    return 2 * (int)w->shape->rounds;
}

/* The phase whose states those of `phase` hear. */
static inline int message_graph_source(const struct message_graph *w, int phase)
{
    return phase - (w->shape->sweep == SWEEP_SYNCHRONOUS);
}

void message_graph_begin(struct message_graph *w); /* an empty pass */
void message_graph_free(struct message_graph *w);

/* These move the snapshot: to a tree's bare root, and on to a step. A step past the last is the final tree.
 */
void message_graph_enter(struct message_graph *w, const struct tree *tree);
void message_graph_advance(struct message_graph *w, int step);

/* Lists a node's children in the snapshot by slot, and counts them. */
int message_graph_children(struct message_graph *w, int node, int *children);

void message_graph_want(struct message_graph *w,
                        int node); /* its final state in the snapshot becomes the next output */
void message_graph_finish(struct message_graph *w);
