/* The two symmetries of chess. Each is its own inverse, and they combine in either order. */
#pragma once

#include "chess/board.h"

/* A symmetry is what it does to a square: square ^ symmetry. */
enum symmetry {
    NO_SYMMETRY = 0,
    MIRRORED = 7, /* the a-file and the h-file change places */
    FLIPPED = 56, /* the first and the last rank do, and so do the colours and the side to move */
    FLIPPED_AND_MIRRORED = FLIPPED | MIRRORED,
};

/* Castling has no mirror image, so a board with any right to it has none. */
static inline bool has_symmetry(const struct board *board, enum symmetry symmetry)
{
    return !(symmetry & MIRRORED) || !board->castling;
}

/* The board must have that twin. Its move counters stay as they are. */
struct board transform_board(const struct board *board, enum symmetry symmetry);

/* A hash that a position shares with its colour-flipped twin and with the mirror images of both. */
uint64_t symmetric_key(const struct board *board);

/* Not for the null move. */
static inline struct move transform_move(struct move move, enum symmetry symmetry)
{
    return (struct move){move.from ^ symmetry, move.to ^ symmetry, move.promotion};
}
