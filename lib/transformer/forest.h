/* A batch is a forest of tokens: a prefix tree in which each token sees its ancestors and itself.
 *
 * Grow it, lay it out once, then compute it in one pass or several. Laid out depth first, a subtree is a run
 * of slots, so "who can see this token" is one interval. Nothing here knows of a device. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { NO_NODE = -1, NO_TOKEN = -1 };

struct token_node {
    int token, depth;
    int parent, last_child, sibling; /* the sibling is the one added before it */
    int slot, size;                  /* once laid out, its subtree is [slot, slot + size) */
    bool pending;                    /* the next pass computes it */
};

/* Asks the next pass for the log-probability that `token` follows `node`, and for the likeliest token there.
 */
struct next_token {
    int node, token;
};

struct forest { /* zeroed at first */
    struct token_node *nodes;
    int count;
    int depth; /* tokens on the longest path */
    struct next_token *targets;
    int target_count;
    bool bidirectional; /* the owner's to set: the trees are chains that share nothing, and a token sees all
                     of its own */

    /* Private. */
    int last_root;
    size_t node_capacity, target_capacity;
};

void forest_clear(struct forest *forest); /* keeps its memory */
void forest_free(struct forest *forest);

/* Hangs a chain of tokens under `parent` (NO_NODE for a root) and returns its last node. With `share`, the
 * chain follows equal tokens that are there already. A NO_TOKEN reserves a slot for forest_fill. */
int forest_add_tokens(struct forest *forest, int parent, const int *tokens, int count, bool share);

/* The child of `parent` (NO_NODE for a root) that holds the token, or NO_NODE. */
int forest_find(const struct forest *forest, int parent, int token);

/* Makes each of an answer's tokens a target, in order, and hangs all but the last under `prompt`, since no
 * token is predicted from the last. Returns the deepest node. */
int forest_add_answer(struct forest *forest, int prompt, const int *tokens, int count, bool share);

void forest_add_target(struct forest *forest, int node,
                       int token); /* the node must be due; the token may be NO_TOKEN */

/* Gives every node its slot. Nothing can be added afterwards. */
void forest_lay_out(struct forest *forest);

/* Puts a token in a reserved node, for the next pass. */
void forest_fill(struct forest *forest, int node, int token);
