/* Proofs of short forced mates, by trying every line. They take no account of the move counters. */
#pragma once

#include "chess/board.h"

enum { PROVEN_MOVES = 3, NO_MATE = -1 };

/* The fewest moves in which the side to move forces mate, if that is `most` or fewer; else NO_MATE. */
int mates_in(const struct board *board, int most);

/* The same for the other side, whose moves are counted: 0 if the board is checkmate. */
int mated_in(const struct board *board, int most);
