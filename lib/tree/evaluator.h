/* The evaluator of MCTS: a UCI engine or a board model, which gives each new node its prior and its static
 * win/draw/loss probabilities (WDL). The result depends only on the position, and never on earlier searches.
 *
 * --children chooses between one search of the `parent` and a search of `each` child. VerboseMoveStats is
 * the option that makes lc0 print every move's prior and value. "~" means "proportional to".
 *
 *   engine     children  moves and priors                          each child's WDL
 *   stockfish  parent    the 32 best moves, priors ~ 1 / rank      the move's MultiPV line
 *   stockfish  each      all legal moves, with equal priors        a search of the child
 *   lc0        parent    VerboseMoveStats                          VerboseMoveStats
 *   lc0        each      VerboseMoveStats of a one-node search     a one-node search of the child
 *   model      (each)    all legal moves, with the model's policy  the model's value of the child */
#pragma once

#include "engine/stockfish.h"
#include "tree/tree.h"

#define EVALUATOR_WORDS "stockfish|lc0|model"
enum evaluator_kind { EVALUATOR_STOCKFISH, EVALUATOR_LC0, EVALUATOR_MODEL };

/* A child's WDL comes from one search of its parent, or from a separate search of each child. */
#define CHILDREN_WORDS "parent|each"
enum child_wdl_source { CHILDREN_PARENT, CHILDREN_EACH };

struct evaluator_settings {
    int kind;                  /* an enum evaluator_kind */
    int children;              /* an enum child_wdl_source */
    long nodes;                /* the node limit of each engine search; 0 for the default */
    const char *lc0, *weights; /* lc0's path, and its network or the model; NULL for the defaults */
    struct stockfish_settings stockfish;
};

// clang-format off
#define OPT_EVALUATOR(s) \
    OPT_CHOICE("children", &(s)->children, CHILDREN_WORDS, "search the parent once, or search each child"), \
    OPT_LONG("nodes", &(s)->nodes, 1, OPTION_HUGE, "nodes per engine search (default: parent 1000, each 100; lc0 64 and 1)"), \
    OPT_STRING("lc0", &(s)->lc0, "PATH", "the lc0 program (default: lc0 on PATH or in /usr/games)"), \
    OPT_STRING("weights", &(s)->weights, "NAME", "the board model (default: builtin), or lc0's network")
// clang-format on

struct evaluator;

/* Opens `jobs` engines or copies of the model. Returns NULL after setting err. */
struct evaluator *evaluator_open(const struct evaluator_settings *settings, int jobs, struct error *err);
void evaluator_close(struct evaluator *evaluator);

/* Evaluates a position in which the game is not over. Writes at least one child, each with its move, prior
 * and wdl, and their number to `count`. The priors sum to 1, up to rounding. Threads may call this at the
 * same time, each with its own `worker` below `jobs`. */
enum search_status evaluator_expand(struct evaluator *evaluator, int worker, const struct board *board,
                                    struct tree_node children[static MAX_MOVES], int *count,
                                    struct error *err);

/* Adds every setting that affects the evaluations to an open JSON object. */
void evaluator_emit_identity(const struct evaluator *evaluator, struct str *out);

/* Adds the manifest's `engine` object: those settings, and the work that any engines have done. */
void evaluator_emit_facts(const struct evaluator *evaluator, struct str *facts);
