/* MCTS with a network, in the manner of lc0. It differs from tree/mcts.h in three ways:
 *
 *   - A position is evaluated only when a simulation reaches it, which gives its value and its moves' priors.
 *   - Simulations go in batches. A simulation that waits for its evaluation counts as a visit, but leaves Q
 *     alone, which steers the next ones elsewhere.
 *   - Forced mates are proven, and propagate towards the root (MCTS-Solver).
 *
 * The caller alternates batched_search_select, evaluating the leaves, and batched_search_back_up. The result
 * depends only on the game, the limit and the evaluations. A "node" here is one finished simulation. */
#pragma once

#include "base/sampling.h"
#include "chess/game.h"
#include "player/search_control.h"
#include "tree/board_network.h"

/* Hashed into a player's id. Change it whenever a search could give another result. */
#define SEARCH_VERSION "search-1"

/* A node takes about 2 KB, for the moves of its position. */
enum { MAX_SEARCH_NODES = 300000, MAX_SEARCH_BATCH = 128 };

/* Zero it before the first use. A new search reuses the memory. */
struct batched_search {
    long nodes;
    struct evaluation *wanted[MAX_SEARCH_BATCH]; /* after batched_search_select: the positions to evaluate */
    int wanted_count;

    /* Private. */
    struct tree tree;
    struct snapshot snapshot;
    struct game game;
    const struct move_list *allowed;
    long max_nodes, nodes_at_mate;
    struct simulation *simulations;
    int simulation_count;
    struct evaluation *evaluations;
    size_t simulation_capacity, evaluation_capacity;
};

/* Starts a search of a position that has a legal move. `game` may be NULL, and otherwise must end in that
 * position. `allowed` is NULL, or borrows the legal moves to which the root is limited. */
void batched_search_begin(struct batched_search *search, const struct board *board, const struct game *game,
                          const struct move_list *allowed, long max_nodes);
void batched_search_free(struct batched_search *search);

void batched_search_select(struct batched_search *search);
void batched_search_back_up(struct batched_search *search);

/* The rest need at least one batch. */

/* Has the search reached its limit, or proven all that is worth proving? */
bool batched_search_is_finished(const struct batched_search *search);

/* The best move is the shortest proven mate, or else the most visited move. */
struct search_report batched_search_report(const struct batched_search *search);

/* Draws a move with probability proportional to (visits + prior)^(1 / temperature). A proven mate is always
 * played, and never walked into if there is a choice. */
struct move batched_search_sample(const struct batched_search *search, struct sampling sampling);
