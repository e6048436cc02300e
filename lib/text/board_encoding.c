#include "text/board_encoding.h"

/* Converts a square to the point of view of the side to move, or back again. */
static int relative_square(const struct board *board, int square)
{
    return board->turn == WHITE ? square : square ^ 56;
}

int square_offset(int from, int to)
{
    return 15 * (to / 8 - from / 8 + 7) + to % 8 - from % 8 + 7;
}

static int square_token(const struct board *board, int square)
{
    static const uint8_t rights[SQUARES] = {
        [0] = WHITE_LONG, [7] = WHITE_SHORT, [56] = BLACK_LONG, [63] = BLACK_SHORT};
    bool own = board->colors[board->turn] & BIT(square);
    if (board->castling & rights[square])
        return own ? OWN_CASTLING_ROOK : THEIR_CASTLING_ROOK;
    if (square == board->en_passant)
        return EN_PASSANT_SQUARE;
    return board->squares[square] + (own || !board->squares[square] ? 0 : THEIR_PIECES);
}

void board_encode(const struct board *board, struct token_ids *out)
{
    for (int square = 0; square < SQUARES; square++)
        token_ids_add(out, square_token(board, relative_square(board, square)));
}

int move_token(const struct board *board, struct move move)
{
    int from = relative_square(board, move.from), to = relative_square(board, move.to);
    if (!move.promotion || move.promotion == QUEEN)
        return SQUARES * from + to;
    return SQUARE_PAIRS + UNDERPROMOTIONS * (from % 8) + 3 * (to % 8 - from % 8 + 1) + move.promotion -
           KNIGHT;
}

struct move token_move(const struct board *board, int token)
{
    int from = token / SQUARES, to = token % SQUARES, promotion = NO_PIECE;
    if (token >= SQUARE_PAIRS) {
        int file = (token - SQUARE_PAIRS) / UNDERPROMOTIONS, kind = (token - SQUARE_PAIRS) % UNDERPROMOTIONS;
        from = SEVENTH_RANK + file, to = from + 7 + kind / 3, promotion = KNIGHT + kind % 3;
        if (to / 8 != 7)
            return (struct move){0};
    } else if (to / 8 == 7 && square_token(board, relative_square(board, from)) == PAWN) {
        promotion = QUEEN;
    }
    return (struct move){relative_square(board, from), relative_square(board, to), promotion};
}
