/* Finds short forced mates by exhaustive search. Repetitions and the fifty-move rule are ignored. Distances
 * count the mating side's moves, not plies, and `max_moves` is at most PROVEN_MOVES. */
#pragma once

#include "chess/board.h"

enum { PROVEN_MOVES = 3, NO_MATE = -1 };

/* The fewest moves in which the side to move can force mate, or NO_MATE if that takes over `max_moves`. */
int mates_in(const struct board *board, int max_moves);

/* The fewest moves in which the side to move can be mated by force, or NO_MATE. Checkmate is 0. */
int mated_in(const struct board *board, int max_moves);
