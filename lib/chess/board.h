/* The board, legal moves and the rules of standard chess. chess/notation.h converts them to and from text.
 *
 * A board is a plain value, and there is no unmake: to take a move back, keep a copy of the board. Nothing
 * here allocates or keeps state, so any thread may call these functions. */
#pragma once

#include <stdbool.h>

#include "chess/bitboard.h"

enum color { WHITE, BLACK };
enum piece { NO_PIECE, PAWN, KNIGHT, BISHOP, ROOK, QUEEN, KING };
enum { WHITE_SHORT = 1, WHITE_LONG = 2, BLACK_SHORT = 4, BLACK_LONG = 8 }; /* castling rights */

struct board {
    bitboard colors[2];
    bitboard pieces[KING + 1];       /* of both colours; pieces[NO_PIECE] is unused */
    uint8_t squares[64];             /* the enum piece on each square */
    uint8_t turn, castling;          /* the side to move, and a mask of castling rights */
    uint8_t en_passant;              /* the target square; NO_SQUARE unless the capture is legal */
    int halfmove_clock, move_number; /* the last two fields of the FEN */
};

/* A move as in UCI: castling is the king's move of two files, and `promotion` is an enum piece or NO_PIECE.
 * The null move (a pass) is all zero. */
struct move {
    uint8_t from, to, promotion;
};

enum { MAX_MOVES = 256 };  /* no known position has more than 218 legal moves */
enum { MATE_CP = 100000 }; /* mate in n moves scores MATE_CP - n; being mated scores the negative */

struct move_list {
    int count;
    struct move moves[MAX_MOVES];
};

static inline bool same_move(struct move a, struct move b)
{
    return a.from == b.from && a.to == b.to && a.promotion == b.promotion;
}

static inline bool is_null_move(struct move move)
{
    return move.from == move.to;
}

static inline bitboard pieces_of(const struct board *board, enum color color, enum piece piece)
{
    return board->colors[color] & board->pieces[piece];
}

static inline bitboard occupied_squares(const struct board *board)
{
    return board->colors[WHITE] | board->colors[BLACK];
}

/* Adds a piece to a square, which must be empty. */
static inline void put_piece(struct board *board, int square, enum color color, enum piece piece)
{
    board->colors[color] |= BIT(square);
    board->pieces[piece] |= BIT(square);
    board->squares[square] = piece;
}

struct board start_board(void);

/* The squares that a piece would attack from `square` on an empty board. */
static inline bitboard empty_board_attacks(enum color color, enum piece piece, int square)
{
    const struct attacks *a = &attacks_from[square];
    const bitboard sets[] = {0, a->pawn[color], a->knight, a->bishop, a->rook, a->bishop | a->rook, a->king};
    return sets[piece];
}

/* Does the list contain the move? */
static inline bool move_list_contains(const struct move_list *list, struct move move)
{
    for (int i = 0; i < list->count; i++)
        if (same_move(list->moves[i], move))
            return true;
    return false;
}

/* Overwrites the list with the legal moves. They are sorted by from-square, then to-square, then promotion
 * from knight to queen. Seeded results depend on this order. */
void legal_moves(const struct board *board, struct move_list *list);
bool has_legal_move(const struct board *board);
bool is_legal(const struct board *board, struct move move);

/* Returns the squares in `among` that hold a `piece` of the side to move with a legal move to `to`. */
bitboard legal_origins(const struct board *board, enum piece piece, bitboard among, int to);

/* Plays a move in place. The move must be legal, or the null move when the side to move is not in check. */
void make_move(struct board *board, struct move move);

/* `square` is the square that an enemy pawn has just passed over. Sets board->en_passant to it if the side to
 * move can legally capture there, and to NO_SQUARE otherwise. */
void set_en_passant_if_legal(struct board *board, int square);

/* Returns the enemy pieces that attack the king of `color`. */
bitboard checkers(const struct board *board, enum color color);
bool in_check(const struct board *board);                     /* of the side to move */
bool is_capture(const struct board *board, struct move move); /* en passant included */
bool is_castling(const struct board *board, struct move move);

/* The ways in which a game ends without a claim by a player, as in python-chess's Board.outcome(). Only
 * game_ending in chess/game.h can detect FIVEFOLD_REPETITION, which needs the earlier positions. */
enum ending {
    NOT_ENDED,
    CHECKMATE,
    STALEMATE,
    INSUFFICIENT_MATERIAL,
    SEVENTY_FIVE_MOVES,
    FIVEFOLD_REPETITION
};
enum ending board_ending(const struct board *board);

/* A faster board_ending, for a position that is known to have a legal move. */
enum ending automatic_draw(const struct board *board);

/* The name that records use, such as "checkmate", or "dead_material" for INSUFFICIENT_MATERIAL. Returns NULL
 * for NOT_ENDED. */
const char *ending_name(enum ending ending);

/* A hash of the first four FEN fields: pieces, side to move, castling rights and en passant square. Ids and
 * seeded samples are derived from it, so its values must never change. */
uint64_t board_key(const struct board *board);

/* The ply that the move number implies: 0 before White's first move, and 1 before Black's. */
int board_ply(const struct board *board);

/* Material in centipawns: pawn 100, knight 320, bishop 330, rook 500, queen 900 and king 0. */
extern const int piece_value[KING + 1];
int material(const struct board *board, enum color color);

/* A position is an endgame if it has no queens, or if the pieces of both sides, pawns aside, are worth at
 * most 2600 centipawns. Any other position is an opening before ply 20, and a middlegame from then on. */
#define PHASE_WORDS "opening|middlegame|endgame"
enum phase { OPENING, MIDDLEGAME, ENDGAME, PHASE_COUNT };
enum phase board_phase(const struct board *board);
const char *phase_name(enum phase phase);
