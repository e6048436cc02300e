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

struct numbers { /* a growing list */
    int *at;
    int count;
    size_t capacity;
};

/* Makes a list longer by `count`, and returns the first of the new. */
int *numbers_extend(struct numbers *list, int count);

/* The states of one phase, and the messages that they hear. Going down, siblings hear the same one. */
struct circuit {
    int count, messages;

    /* From wiring_finish. Level l has the messages starts[l] up to starts[l + 1], which come from the states
     * of lower levels or of the phase before. Those of level 0 are zero. */
    int levels, starts[MAX_LEVELS + 1];
    struct numbers first,
        sources; /* message i is from the rows sources[first[i]...]: a parent, or children by slot */
    struct numbers hearers; /* and for the rows from hearers[i] up to hearers[i + 1] */
    struct numbers old;     /* each row's in the phase before */

    /* Private. */
    struct state *states;
    struct message *mail;
    size_t state_capacity, mail_capacity;
    struct numbers heard; /* the sources, as states */
    struct numbers known; /* each node's state in the snapshot, or -1 */
};

struct wiring { /* zeroed at first, but for the shape */
    const struct treenn_shape *shape;
    struct snapshot snapshot;

    struct circuit phases[MAX_PHASES];
    float *features;        /* a row for each state of phase 0 */
    struct numbers outputs; /* the last phase's row for each that was wanted, from wiring_finish */
    int states, slots;      /* in all phases; and the most children that any node has */

    /* Private. */
    size_t feature_capacity;
    int leaves[LEAF_BUCKETS]; /* a hash table of their embeddings */
};

static inline int wiring_last(const struct wiring *w)
{
    return 2 * (int)w->shape->rounds;
}

/* The phase whose states those of `phase` hear. */
static inline int wiring_source(const struct wiring *w, int phase)
{
    return phase - (w->shape->sweep == SWEEP_SYNCHRONOUS);
}

void wiring_begin(struct wiring *w); /* an empty pass */
void wiring_free(struct wiring *w);

/* These move the snapshot: to a tree's bare root, and on to a step. A step past the last is the final tree.
 */
void wiring_enter(struct wiring *w, const struct tree *tree);
void wiring_advance(struct wiring *w, int step);

/* Lists a node's children in the snapshot by slot, and counts them. */
int wiring_children(struct wiring *w, int node, int *children);

void wiring_want(struct wiring *w, int node); /* its final state in the snapshot becomes the next output */
void wiring_finish(struct wiring *w);
