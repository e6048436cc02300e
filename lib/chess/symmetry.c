#include "chess/symmetry.h"

#include <assert.h>

struct board transform_board(const struct board *board, enum symmetry symmetry)
{
    assert(has_symmetry(board, symmetry));
    bool flips = symmetry & FLIPPED;
    struct board result = {
        .turn = board->turn ^ flips,
        .castling = flips ? (board->castling >> 2 | board->castling << 2) & 15 : board->castling,
        .en_passant = board->en_passant == NO_SQUARE ? NO_SQUARE : board->en_passant ^ symmetry,
        .halfmove_clock = board->halfmove_clock,
        .move_number = board->move_number,
    };
    for (int color = WHITE; color <= BLACK; color++)
        for (bitboard pieces = board->colors[color]; pieces;) {
            int square = pop_square(&pieces);
            put_piece(&result, square ^ (int)symmetry, color ^ flips, board->squares[square]);
        }
    return result;
}

uint64_t symmetric_key(const struct board *board)
{
    /* The canonical form has White to move and, if it can be mirrored, White's king on the kingside. */
    struct board canonical = board->turn == WHITE ? *board : transform_board(board, FLIPPED);
    if (has_symmetry(&canonical, MIRRORED) &&
        FILE_OF(first_square(pieces_of(&canonical, WHITE, KING))) < FILE_OF(E1))
        canonical = transform_board(&canonical, MIRRORED);
    return board_key(&canonical);
}
