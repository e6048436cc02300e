/* Boards and moves as text. Writers return their text by value: puts(fen_of(&board).text). */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "chess/board.h"

#define START_FEN "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1"
#define PIECE_LETTERS " PNBRQK" /* by enum piece */

struct fen {
    char text[104];
};

struct move_text {
    char text[8];
};

/* Reads four to six fields, and refuses with the reason what no game could reach or an engine would choke
 * on. Move number 0 is read as 1. A finished position is accepted: see board_ending. */
bool fen_read(const char *text, struct board *board, struct error *err);

/* The same, but a castling right or en passant square that the board contradicts is dropped. Board editors
 * leave those in the FENs that they hand to engines and write into PGN. */
bool fen_read_setup(const char *text, struct board *board, struct error *err);

/* Six fields, with the en passant square only when the capture is legal. */
struct fen fen_of(const struct board *board);

/* Is the text of the form [a-h][1-8][a-h][1-8][qrbn]? This says nothing of legality. */
bool uci_move_parse(const char *text, size_t length, struct move *move);

/* The same, for a move that must be legal on the board. */
bool uci_move_read(const struct board *board, const char *text, struct move *move, struct error *err);

/* The same, but castling may also be written as the king taking its own rook, as Lichess does. */
bool lichess_move_read(const struct board *board, const char *text, size_t length, struct move *move,
                       struct error *err);

struct move_text uci_of(struct move move);

/* Reads a legal move as people write it: SAN with or without x, =, + or #, with !? or ep after it, or with
 * more of the origin than it needs; 0-0; e2-e4; UCI; with figurines or long dashes. A pawn's capture must
 * name the pawn's file. */
bool san_read(const struct board *board, const char *text, size_t length, struct move *move,
              struct error *err);

struct move_text san_of(const struct board *board,
                        struct move move); /* a legal move; "--" for the null one */

/* For the readers and writers themselves. */
static inline bool is_file_letter(char c)
{
    return c >= 'a' && c <= 'h';
}

static inline bool is_rank_digit(char c)
{
    return c >= '1' && c <= '8';
}

static inline enum piece piece_of_letter(char letter) /* in either case; NO_PIECE for any other character */
{
    static const uint8_t pieces[256] = {
        ['P'] = PAWN, ['N'] = KNIGHT, ['B'] = BISHOP, ['R'] = ROOK, ['Q'] = QUEEN, ['K'] = KING,
        ['p'] = PAWN, ['n'] = KNIGHT, ['b'] = BISHOP, ['r'] = ROOK, ['q'] = QUEEN, ['k'] = KING,
    };
    return pieces[(uint8_t)letter];
}

char letter_on(const struct board *board, int square); /* as in a FEN, or '.' */
int square_read(const char *text);         /* from its first two characters; NO_SQUARE if they name none */
char *square_write(char *out, int square); /* returns the end, with no NUL there */
