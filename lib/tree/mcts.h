/* Monte Carlo tree search (MCTS), run one expansion at a time so that the caller decides when to stop.
 *
 * Each simulation (a "descent") has three parts. Selection follows PUCT down to a leaf
 * (tree/puct_selection.h). Expansion asks the evaluator for the leaf's children. Backpropagation adds the
 * leaf's own static WDL to the path (tree/tree.h). There are no random playouts. A leaf that is terminal or
 * at the depth limit is backpropagated without being expanded. */
#pragma once

#include "chess/game.h"
#include "tree/evaluator.h"

struct mcts_settings {
    struct evaluator_settings evaluator;
    long expansions, depth_limit;
    double c_puct;
    int unvisited; /* an enum first_play_value */
};

// clang-format off
#define MCTS_DEFAULTS .expansions = 96, .depth_limit = 30, .c_puct = 1, .unvisited = UNVISITED_STATIC

#define OPT_MCTS(s) \
    OPT_LONG("expansions", &(s)->expansions, 1, TREE_MAX_EXPANSIONS, "expand at most N nodes in each tree"), \
    OPT_LONG("depth-limit", &(s)->depth_limit, 1, TREE_MAX_DEPTH, "do not expand nodes that are N plies deep"), \
    OPT_DOUBLE("c-puct", &(s)->c_puct, 0, 1e6, "PUCT's exploration constant"), \
    OPT_CHOICE("unvisited", &(s)->unvisited, UNVISITED_WORDS, "an unvisited move's Q: 0, or minus its child's value"), \
    OPT_EVALUATOR(&(s)->evaluator)
// clang-format on

/* Replaces `out` with a JSON object of every setting that affects the trees. Its fingerprint is the
 * `search_id` of a record. */
void mcts_identify(const struct mcts_settings *settings, const struct evaluator *evaluator, struct str *out);

/* One thread's search. The caller sets the first three fields and zeroes the rest. */
struct mcts {
    const struct mcts_settings *settings; /* borrowed */
    struct evaluator *evaluator;          /* borrowed */
    int worker;                           /* which of the evaluator's engines to use */

    struct tree tree;
    struct snapshot snapshot;  /* the tree's current visit counts and values */
    enum search_status status; /* SEARCH_OK unless the evaluator has failed */

    /* Private. */
    struct game game; /* the moves up to the root, for detecting repetitions */
    int open_leaves;  /* the number of leaves that can still be expanded */
};

/* Starts a new search from a position in which the game is not over. If a game is given, the search starts
 * from the game's last position. Any position that repeats one in its own line or in the game is a draw. */
void mcts_begin(struct mcts *mcts, const struct board *board, const struct game *game_or_null);
void mcts_free(struct mcts *mcts);

/* Runs descents until one of them expands a node, and returns true. Returns false if the evaluator fails,
 * after setting mcts->status and err. Also returns false once the search is finished: it has made
 * settings->expansions expansions or 50 times as many descents, or no leaf can be expanded. */
bool mcts_expand(struct mcts *mcts, struct error *err);
