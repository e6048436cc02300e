#include "chess/symmetry.h"

#include <assert.h>

struct board transform_board(const struct board *board, enum symmetry symmetry)
{
    assert(has_symmetry(board, symmetry));
    bool flips = symmetry & FLIPPED;
    struct board twin = {
        .turn = board->turn ^ flips,
        .castling = flips ? (board->castling >> 2 | board->castling << 2) & 15 : board->castling,
        .en_passant = board->en_passant == NO_SQUARE ? NO_SQUARE : board->en_passant ^ symmetry,
        .halfmove_clock = board->halfmove_clock,
        .move_number = board->move_number,
    };
    for (int color = WHITE; color <= BLACK; color++)
        for (bitboard men = board->colors[color]; men;) {
            int square = pop_square(&men);
            put_piece(&twin, square ^ (int)symmetry, color ^ flips, board->squares[square]);
        }
    return twin;
}

uint64_t symmetric_key(const struct board *board)
{
    /* Of a board and its flipped twin, exactly one has White to move. */
    struct board white = board->turn == WHITE ? *board : transform_board(board, FLIPPED);
    /* Of a board and its mirror image, exactly one has White's king on the kingside. */
    if (has_symmetry(&white, MIRRORED) && FILE_OF(first_square(pieces_of(&white, WHITE, KING))) < FILE_OF(E1))
        white = transform_board(&white, MIRRORED);
    return board_key(&white);
}
