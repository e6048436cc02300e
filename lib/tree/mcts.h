/* Growing a tree, an expansion at a time, so that the caller can stop when it likes. */
#pragma once

#include "chess/game.h"
#include "tree/evaluator.h"

struct mcts_settings {
    struct evaluator_settings evaluator;
    long expansions, depth_limit;
    double c_puct;
    int unvisited;
};

// clang-format off
#define MCTS_DEFAULTS .expansions = 96, .depth_limit = 30, .c_puct = 1, .unvisited = UNVISITED_STATIC

#define OPT_MCTS(s) \
    OPT_LONG("expansions", &(s)->expansions, 1, TREE_MAX_EXPANSIONS, "the most in a tree"), \
    OPT_LONG("depth-limit", &(s)->depth_limit, 1, TREE_MAX_DEPTH, "expand no node so many plies deep"), \
    OPT_DOUBLE("c-puct", &(s)->c_puct, 0, 1e6, "the weight of exploration"), \
    OPT_CHOICE("unvisited", &(s)->unvisited, UNVISITED_WORDS, "a move's Q before its first visit"), \
    OPT_EVALUATOR(&(s)->evaluator)
// clang-format on

/* Replaces `out` with a JSON object of all that shapes the trees. */
void mcts_identify(const struct mcts_settings *settings, const struct evaluator *evaluator, struct str *out);

struct mcts { /* zeroed at first, but for these three */
    const struct mcts_settings *settings;
    struct evaluator *evaluator;
    int worker;

    struct tree tree;
    struct snapshot now;
    enum search_status status;

    /* Private. */
    struct game game;
    int open_leaves;
};

/* At an unfinished position. A line that repeats a position, of its own or of the game, is a draw. */
void mcts_begin(struct mcts *mcts, const struct board *board, const struct game *game_or_null);
void mcts_free(struct mcts *mcts);

/* Descends until it has made an expansion. False once the tree is finished, or after setting status and err.
 */
bool mcts_expand(struct mcts *mcts, struct error *err);
