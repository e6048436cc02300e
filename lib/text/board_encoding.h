/* What a board model reads and writes: a token a square, and one token for a move. Both are as the mover sees
 * them, so for Black the ranks are flipped and the colours swapped. Trained models depend on these numbers.
 */
#pragma once

#include "chess/board.h"
#include "text/tokenizer.h"

/* After the empty square come the mover's six pieces, then the other side's. */
enum { THEIR_PIECES = KING, OWN_CASTLING_ROOK = 13, THEIR_CASTLING_ROOK, EN_PASSANT_SQUARE, SQUARE_TOKENS };

/* A move is 64 * from + to, unless it promotes to less than a queen. Those follow: for each file, three
 * directions, each with knight, bishop and rook. */
enum {
    SQUARES = 64,
    SQUARE_PAIRS = SQUARES * SQUARES,
    SEVENTH_RANK = 48, /* its first square */
    UNDERPROMOTIONS = 9,
    MOVE_TOKENS = SQUARE_PAIRS + 8 * UNDERPROMOTIONS,
};

/* Two squares are one of so many steps apart. */
enum { SQUARE_OFFSETS = 15 * 15 };
int square_offset(int from, int to);

void board_encode(const struct board *board, struct token_ids *out); /* appends 64 */
int move_token(const struct board *board, struct move move);

/* Any token has a move, which need not be legal. One that leaves the board is the null move. */
struct move token_move(const struct board *board, int token);
