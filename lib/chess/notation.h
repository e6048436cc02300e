/* FEN, UCI and SAN: converting boards and moves to and from text.
 *
 * Writers return their text by value, so there is nothing to free: puts(fen_of(&board).text). */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "chess/board.h"

#define START_FEN "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1"
#define PIECE_LETTERS " PNBRQK" /* indexed by enum piece */

struct fen {
    char text[104];
};

struct move_text {
    char text[8];
};

/* Reads a FEN of four to six fields. Move number 0 is read as 1. A finished position is accepted; see
 * board_ending.
 *
 * Engines may crash on an impossible position, so these are refused, with the reason: a missing or extra
 * king, a pawn on a back rank, more pieces than promotion allows, the side not to move in check, a triple
 * check, and a castling right or en passant square that the board contradicts. */
bool fen_read(const char *text, struct board *board, struct error *err);

/* Like fen_read, but drops a castling right or en passant square that the board contradicts. Board editors
 * leave these in the FENs that they send to engines and write into PGN. */
bool fen_read_setup(const char *text, struct board *board, struct error *err);

/* Writes all six fields. The en passant square appears only if the capture is legal. */
struct fen fen_of(const struct board *board);

/* Parses text of the form [a-h][1-8][a-h][1-8][qrbn]? without checking that the move is legal. */
bool uci_move_parse(const char *text, size_t length, struct move *move);

/* Parses a UCI move, and checks that it is legal on the board. */
bool uci_move_read(const struct board *board, const char *text, struct move *move, struct error *err);

/* Like uci_move_read, but also accepts castling as the king taking its rook (e1h1), as Lichess writes it. */
bool lichess_move_read(const struct board *board, const char *text, size_t length, struct move *move,
                       struct error *err);

struct move_text uci_of(struct move move);

/* Reads a legal move in SAN, or in one of its common variations:
 *   - with or without x, =, + and #, and with a suffix such as !? or e.p.
 *   - with more of the from-square than is needed, including e2-e4 and UCI
 *   - 0-0 for O-O, figurines, and long dashes
 * A pawn capture must name the pawn's file. Fails if the move is malformed, illegal or ambiguous. */
bool san_read(const struct board *board, const char *text, size_t length, struct move *move,
              struct error *err);

/* Writes a legal move in standard SAN, and the null move as "--". */
struct move_text san_of(const struct board *board, struct move move);

/* ---- Single characters and squares ---- */

static inline bool is_file_letter(char c)
{
    return c >= 'a' && c <= 'h';
}

static inline bool is_rank_digit(char c)
{
    return c >= '1' && c <= '8';
}

/* Accepts upper and lower case. Returns NO_PIECE for any other character. */
static inline enum piece piece_of_letter(char letter)
{
    static const uint8_t pieces[256] = {
        ['P'] = PAWN, ['N'] = KNIGHT, ['B'] = BISHOP, ['R'] = ROOK, ['Q'] = QUEEN, ['K'] = KING,
        ['p'] = PAWN, ['n'] = KNIGHT, ['b'] = BISHOP, ['r'] = ROOK, ['q'] = QUEEN, ['k'] = KING,
    };
    return pieces[(uint8_t)letter];
}

/* The FEN letter of the piece on a square, or '.' if the square is empty. */
char letter_on(const struct board *board, int square);

/* Parses the first two characters, such as "e4". Returns NO_SQUARE if they are not a square. */
int square_read(const char *text);

/* Writes two characters and no NUL. Returns the pointer past them. */
char *square_write(char *out, int square);
