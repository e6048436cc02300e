/* The start position, making moves, game endings, the position hash and material. moves.c generates moves. */
#include "chess/board.h"

#include <stdlib.h>

#include "base/hash.h"

const int piece_value[KING + 1] = {[PAWN] = 100, [KNIGHT] = 320, [BISHOP] = 330, [ROOK] = 500, [QUEEN] = 900};

static void clear_square(struct board *board, int square)
{
    board->colors[WHITE] &= ~BIT(square);
    board->colors[BLACK] &= ~BIT(square);
    board->pieces[board->squares[square]] &= ~BIT(square);
    board->squares[square] = NO_PIECE;
}

struct board start_board(void)
{
    static const enum piece back_rank[8] = {ROOK, KNIGHT, BISHOP, QUEEN, KING, BISHOP, KNIGHT, ROOK};
    struct board board = {
        .castling = WHITE_SHORT | WHITE_LONG | BLACK_SHORT | BLACK_LONG,
        .en_passant = NO_SQUARE,
        .move_number = 1,
    };
    for (int file = 0; file < 8; file++) {
        put_piece(&board, SQUARE(file, 0), WHITE, back_rank[file]);
        put_piece(&board, SQUARE(file, 1), WHITE, PAWN);
        put_piece(&board, SQUARE(file, 6), BLACK, PAWN);
        put_piece(&board, SQUARE(file, 7), BLACK, back_rank[file]);
    }
    return board;
}

bool is_capture(const struct board *board, struct move move)
{
    return board->squares[move.to] || (move.to == board->en_passant && board->squares[move.from] == PAWN);
}

bool is_castling(const struct board *board, struct move move)
{
    return board->squares[move.from] == KING && abs(move.to - move.from) == 2;
}

static void move_pieces(struct board *board, struct move move)
{
    /* The castling rights that are lost when a move starts or ends on each square. */
    static const uint8_t rights_lost[64] = {
        [A1] = WHITE_LONG, [E1] = WHITE_LONG | WHITE_SHORT, [H1] = WHITE_SHORT,
        [A8] = BLACK_LONG, [E8] = BLACK_LONG | BLACK_SHORT, [H8] = BLACK_SHORT,
    };
    enum piece piece = board->squares[move.from];
    if (piece == PAWN || board->squares[move.to])
        board->halfmove_clock = 0;
    if (piece == PAWN && move.to == board->en_passant)
        clear_square(board, SQUARE(FILE_OF(move.to), RANK_OF(move.from)));
    if (is_castling(board, move)) {
        clear_square(board, SQUARE(move.to > move.from ? 7 : 0, RANK_OF(move.from)));
        put_piece(board, (move.from + move.to) / 2, board->turn, ROOK);
    }
    clear_square(board, move.from);
    if (board->squares[move.to])
        clear_square(board, move.to);
    put_piece(board, move.to, board->turn, move.promotion ? move.promotion : piece);
    board->castling &= ~(rights_lost[move.from] | rights_lost[move.to]);
}

void make_move(struct board *board, struct move move)
{
    board->halfmove_clock++;
    if (!is_null_move(move))
        move_pieces(board, move);
    board->move_number += board->turn == BLACK;
    board->turn = !board->turn;
    board->en_passant = NO_SQUARE;
    if (board->squares[move.to] == PAWN && abs(move.to - move.from) == 16)
        set_en_passant_if_legal(board, (move.from + move.to) / 2);
}

/* Neither side can mate if, besides the kings, there is only one knight, or only bishops that all stand on
 * squares of one colour. */
static bool is_insufficient_material(const struct board *board)
{
    bitboard bishops = board->pieces[BISHOP], knights = board->pieces[KNIGHT];
    if (board->pieces[PAWN] | board->pieces[ROOK] | board->pieces[QUEEN])
        return false;
    if (knights)
        return count_squares(knights | bishops) == 1;
    return !(bishops & DARK_SQUARES) || !(bishops & ~DARK_SQUARES);
}

enum ending automatic_draw(const struct board *board)
{
    if (is_insufficient_material(board))
        return INSUFFICIENT_MATERIAL;
    return board->halfmove_clock >= 150 ? SEVENTY_FIVE_MOVES : NOT_ENDED;
}

enum ending board_ending(const struct board *board)
{
    if (has_legal_move(board))
        return automatic_draw(board);
    return in_check(board) ? CHECKMATE : STALEMATE;
}

const char *ending_name(enum ending ending)
{
    static const char *const names[] = {
        NULL, "checkmate", "stalemate", "dead_material", "seventy_five_moves", "fivefold_repetition"};
    return names[ending];
}

static uint64_t hash_part(int index, uint64_t bits)
{
    return rng_next(&(struct rng){bits ^ index * 0xd1342543de82ef95});
}

/* The parts are hashed separately and added, so that the CPU can compute them in parallel. */
uint64_t board_key(const struct board *board)
{
    uint64_t key = hash_part(0, board->turn | board->castling << 1 | board->en_passant << 5) +
                   hash_part(KING + 1, board->colors[WHITE]);
#pragma GCC unroll 6
    for (int piece = PAWN; piece <= KING; piece++)
        key += hash_part(piece, board->pieces[piece]);
    return key;
}

int board_ply(const struct board *board)
{
    return 2 * (board->move_number - 1) + board->turn;
}

static int material_on(const struct board *board, bitboard squares)
{
    int value = 0;
    while (squares)
        value += piece_value[board->squares[pop_square(&squares)]];
    return value;
}

int material(const struct board *board, enum color color)
{
    return material_on(board, board->colors[color]);
}

enum phase board_phase(const struct board *board)
{
    if (!board->pieces[QUEEN] || material_on(board, occupied_squares(board) & ~board->pieces[PAWN]) <= 2600)
        return ENDGAME;
    return board_ply(board) < 20 ? OPENING : MIDDLEGAME;
}

const char *phase_name(enum phase phase)
{
    static const char *const names[] = {"opening", "middlegame", "endgame"};
    return names[phase];
}
