/* The two symmetries of chess: flipping the colours and mirroring the files. Applying either twice restores
 * the board, and the order in which they are combined does not matter. */
#pragma once

#include "chess/board.h"

/* Each value is an XOR mask: a symmetry maps `square` to `square ^ symmetry`. */
enum symmetry {
    NO_SYMMETRY = 0,
    MIRRORED = 7, /* swaps the a-file with the h-file, as python-chess's flip_horizontal */
    FLIPPED = 56, /* swaps rank 1 with rank 8, and White with Black, as python-chess's Board.mirror */
    FLIPPED_AND_MIRRORED = FLIPPED | MIRRORED,
};

/* Castling is not left-right symmetric, so a board with any castling right cannot be mirrored. */
static inline bool has_symmetry(const struct board *board, enum symmetry symmetry)
{
    return !(symmetry & MIRRORED) || !board->castling;
}

/* Returns the transformed board, with the same move counters. has_symmetry must be true. */
struct board transform_board(const struct board *board, enum symmetry symmetry);

/* A hash that is the same for a position and all its flipped and mirrored forms. */
uint64_t symmetric_key(const struct board *board);

/* The move must not be the null move. */
static inline struct move transform_move(struct move move, enum symmetry symmetry)
{
    return (struct move){move.from ^ symmetry, move.to ^ symmetry, move.promotion};
}
