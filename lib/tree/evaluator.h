/* What gives a tree its priors and static chances: Stockfish or lc0, on the engine pool. An answer depends on
 * the position alone. */
#pragma once

#include "engine/stockfish.h"
#include "tree/tree.h"

#define EVALUATOR_WORDS "stockfish|lc0"
enum evaluator_kind { EVALUATOR_STOCKFISH, EVALUATOR_LC0 };

/* A child's chances come from the search of its parent, or from a search of its own. */
#define CHILDREN_WORDS "parent|each"
enum children { CHILDREN_PARENT, CHILDREN_EACH };

struct evaluator_settings {
    int kind, children;
    long nodes; /* 0 for the usual */
    const char *lc0, *weights;
    struct stockfish_settings stockfish;
};

// clang-format off
#define OPT_EVALUATOR(s) \
    OPT_CHOICE("children", &(s)->children, CHILDREN_WORDS, "whose search gives a child its chances"), \
    OPT_LONG("nodes", &(s)->nodes, 1, OPTION_HUGE, "of a search (default: 1000, or 100 for each child; lc0: 64, or 1)"), \
    OPT_STRING("lc0", &(s)->lc0, "PATH", "that engine (default: lc0 on PATH or in /usr/games)"), \
    OPT_STRING("weights", &(s)->weights, "FILE", "lc0's network (default: its own choice)")
// clang-format on

struct evaluator;

struct evaluator *evaluator_open(const struct evaluator_settings *settings, int jobs, struct error *err);
void evaluator_close(struct evaluator *evaluator);

/* The children of an unfinished position, at least one, with move, prior and chances. The priors sum to 1.
 * Each `worker` < jobs may call it while the others do. */
enum search_status evaluator_expand(struct evaluator *evaluator, int worker, const struct board *board,
                                    struct tree_node children[static MAX_MOVES], int *count,
                                    struct error *err);

/* Into an open object: all that shapes the answers; and for a manifest, `engine`. */
void evaluator_emit_identity(const struct evaluator *evaluator, struct str *out);
void evaluator_emit_facts(const struct evaluator *evaluator, struct str *facts);
