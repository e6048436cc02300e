/* The input and output tokens of a board model: one token for each square, and one token for a whole move.
 *
 * Both are from the point of view of the side to move, so with Black to move the ranks are flipped and the
 * colours are swapped. Trained models depend on these numbers, which must not change. */
#pragma once

#include "chess/board.h"
#include "text/tokenizer.h"

/* A square's token is 0 if it is empty, the enum piece (1 to 6) for a piece of the side to move, and that
 * plus THEIR_PIECES for an opponent's piece. A rook that may castle and the en passant square have their own
 * tokens. */
enum { THEIR_PIECES = KING, OWN_CASTLING_ROOK = 13, THEIR_CASTLING_ROOK, EN_PASSANT_SQUARE, SQUARE_TOKENS };

/* A move's token is 64 * from + to, which includes promotions to a queen. The 72 underpromotions follow: for
 * each of 8 files, 3 directions, each with a knight, a bishop and a rook. That makes 4,168 tokens. */
enum {
    SQUARES = 64,
    SQUARE_PAIRS = SQUARES * SQUARES,
    SEVENTH_RANK = 48,   /* the square a7 */
    UNDERPROMOTIONS = 9, /* from one file */
    MOVE_TOKENS = SQUARE_PAIRS + 8 * UNDERPROMOTIONS,
};

/* Two squares differ by -7 to 7 ranks and by -7 to 7 files. square_offset numbers these differences. */
enum { SQUARE_OFFSETS = 15 * 15 };
int square_offset(int from, int to);

/* Appends the 64 squares' tokens, starting with the first rank of the side to move. */
void board_encode(const struct board *board, struct token_ids *out);

int move_token(const struct board *board, struct move move);

/* The inverse of move_token. Every token gives a move, which may be illegal. An underpromotion that would
 * leave the board gives the null move. */
struct move token_move(const struct board *board, int token);
