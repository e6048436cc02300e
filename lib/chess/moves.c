/* Which moves are legal. */
#include "chess/board.h"

#include <assert.h>

static inline bitboard attackers(const struct board *board, int square, enum color by, bitboard occupied)
{
    const struct attacks *from = &attacks_from[square];
    const bitboard *pieces = board->pieces;
    bitboard found =
        (from->pawn[!by] & pieces[PAWN]) | (from->knight & pieces[KNIGHT]) | (from->king & pieces[KING]);
    bitboard diagonal = board->colors[by] & from->bishop & (pieces[BISHOP] | pieces[QUEEN]);
    bitboard straight = board->colors[by] & from->rook & (pieces[ROOK] | pieces[QUEEN]);
    if (diagonal)
        found |= diagonal & bishop_attacks(square, occupied);
    if (straight)
        found |= straight & rook_attacks(square, occupied);
    return found & board->colors[by];
}

static int king_square(const struct board *board, enum color color)
{
    return first_square(pieces_of(board, color, KING));
}

bitboard checkers(const struct board *board, enum color color)
{
    return attackers(board, king_square(board, color), !color, occupied_squares(board));
}

bool in_check(const struct board *board)
{
    return checkers(board, board->turn);
}

static bitboard en_passant_target(const struct board *board)
{
    return board->en_passant == NO_SQUARE ? 0 : BIT(board->en_passant);
}

static bitboard pawn_reach(const struct board *board, int from)
{
    bitboard empty = ~occupied_squares(board);
    bool white = board->turn == WHITE;
    bitboard one = (white ? BIT(from) << 8 : BIT(from) >> 8) & empty;
    bitboard two = (white ? one << 8 & RANK_SQUARES(3) : one >> 8 & RANK_SQUARES(4)) & empty;
    bitboard prey = board->colors[!board->turn] | en_passant_target(board);
    return one | two | (attacks_from[from].pawn[board->turn] & prey);
}

static bitboard castling_reach(const struct board *board, int king)
{
    int rights = board->castling >> 2 * board->turn & (WHITE_SHORT | WHITE_LONG);
    if (!rights)
        return 0;
    bitboard occupied = occupied_squares(board), reach = 0;
    if (rights & WHITE_SHORT && !(occupied & (BIT(king + 1) | BIT(king + 2))) &&
        !attackers(board, king + 1, !board->turn, occupied))
        reach |= BIT(king + 2);
    if (rights & WHITE_LONG && !(occupied & (BIT(king - 1) | BIT(king - 2) | BIT(king - 3))) &&
        !attackers(board, king - 1, !board->turn, occupied))
        reach |= BIT(king - 2);
    return reach && !in_check(board) ? reach : 0;
}

/* Where the mover's piece could go, were it allowed to leave its king in check. */
static inline bitboard reach(const struct board *board, int from)
{
    bitboard occupied = occupied_squares(board), open = ~board->colors[board->turn];
    switch (board->squares[from]) {
    case PAWN:
        return pawn_reach(board, from);
    case KNIGHT:
        return open & attacks_from[from].knight;
    case BISHOP:
        return open & bishop_attacks(from, occupied);
    case ROOK:
        return open & rook_attacks(from, occupied);
    case QUEEN:
        return open & (bishop_attacks(from, occupied) | rook_attacks(from, occupied));
    default:
        return (open & attacks_from[from].king) | castling_reach(board, from);
    }
}

static inline bool leaves_king_safe(const struct board *board, int from, int to)
{
    bitboard taken = BIT(to);
    if (board->squares[from] == PAWN && taken & en_passant_target(board))
        taken = BIT(SQUARE(FILE_OF(to), RANK_OF(from)));
    bitboard occupied = (occupied_squares(board) & ~BIT(from) & ~taken) | BIT(to);
    int king = board->squares[from] == KING ? to : king_square(board, board->turn);
    return !(attackers(board, king, !board->turn, occupied) & ~taken);
}

/* The pieces whose moves could leave the king in check. The moves of all others need no test. */
static bitboard suspects(const struct board *board)
{
    int king = king_square(board, board->turn);
    bitboard occupied = occupied_squares(board), theirs = board->colors[!board->turn], set = BIT(king);
    if (in_check(board) || board->en_passant != NO_SQUARE)
        return occupied;
    if (rook_attacks(king, theirs) & theirs & (board->pieces[ROOK] | board->pieces[QUEEN]))
        set |= rook_attacks(king, occupied);
    if (bishop_attacks(king, theirs) & theirs & (board->pieces[BISHOP] | board->pieces[QUEEN]))
        set |= bishop_attacks(king, occupied);
    return set;
}

static bool promotes(const struct board *board, int from, int to)
{
    return board->squares[from] == PAWN && BIT(to) & BACK_RANKS;
}

void legal_moves(const struct board *board, struct move_list *list)
{
    bitboard suspect = suspects(board);
    struct move *move = list->moves;
    for (bitboard own = board->colors[board->turn]; own;) {
        int from = pop_square(&own);
        for (bitboard targets = reach(board, from); targets;) {
            int to = pop_square(&targets);
            if (BIT(from) & suspect && !leaves_king_safe(board, from, to))
                continue;
            if (promotes(board, from, to))
                for (int piece = KNIGHT; piece <= QUEEN; piece++)
                    *move++ = (struct move){from, to, piece};
            else
                *move++ = (struct move){from, to, NO_PIECE};
        }
    }
    list->count = move - list->moves;
}

bool has_legal_move(const struct board *board)
{
    for (bitboard own = board->colors[board->turn]; own;) {
        int from = pop_square(&own);
        for (bitboard targets = reach(board, from); targets;)
            if (leaves_king_safe(board, from, pop_square(&targets)))
                return true;
    }
    return false;
}

bitboard legal_origins(const struct board *board, enum piece piece, bitboard among, int to)
{
    /* By piece: where it could stand, with nothing in its way. This rules out one of most pairs. */
    const struct attacks *back = &attacks_from[to];
    const bitboard in_line[KING + 1] = {0, ~0ULL, back->knight, back->bishop, back->rook, ~0ULL, ~0ULL};
    bitboard origins = 0;
    for (among &= pieces_of(board, board->turn, piece) & in_line[piece]; among;) {
        int from = pop_square(&among);
        if (reach(board, from) & BIT(to) && leaves_king_safe(board, from, to))
            origins |= BIT(from);
    }
    return origins;
}

bool is_legal(const struct board *board, struct move move)
{
    if (!legal_origins(board, board->squares[move.from], BIT(move.from), move.to))
        return false;
    if (promotes(board, move.from, move.to))
        return move.promotion >= KNIGHT && move.promotion <= QUEEN;
    return move.promotion == NO_PIECE;
}

void offer_en_passant(struct board *board, int square)
{
    assert(square < NO_SQUARE);
    board->en_passant = square;
    if (!legal_origins(board, PAWN, attacks_from[square].pawn[!board->turn], square))
        board->en_passant = NO_SQUARE;
}
