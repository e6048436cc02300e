/* Legal move generation. The pseudo-legal moves of each piece come from the attack tables, and a move is
 * legal if the mover's king is not attacked afterwards. */
#include "chess/board.h"

#include <assert.h>

/* The pieces of colour `by` that attack the square, if sliding pieces are blocked by `occupied`. */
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

static bitboard pawn_targets(const struct board *board, int from)
{
    bitboard empty = ~occupied_squares(board);
    bool white = board->turn == WHITE;
    bitboard single_push = (white ? BIT(from) << 8 : BIT(from) >> 8) & empty;
    bitboard double_push =
        (white ? single_push << 8 & RANK_SQUARES(3) : single_push >> 8 & RANK_SQUARES(4)) & empty;
    bitboard capturable = board->colors[!board->turn] | en_passant_target(board);
    return single_push | double_push | (attacks_from[from].pawn[board->turn] & capturable);
}

/* The king's destinations by castling. leaves_king_safe later checks that the destination is not attacked. */
static bitboard castling_targets(const struct board *board, int king)
{
    int rights = board->castling >> 2 * board->turn & (WHITE_SHORT | WHITE_LONG);
    if (!rights)
        return 0;
    bitboard occupied = occupied_squares(board), targets = 0;
    if (rights & WHITE_SHORT && !(occupied & (BIT(king + 1) | BIT(king + 2))) &&
        !attackers(board, king + 1, !board->turn, occupied))
        targets |= BIT(king + 2);
    if (rights & WHITE_LONG && !(occupied & (BIT(king - 1) | BIT(king - 2) | BIT(king - 3))) &&
        !attackers(board, king - 1, !board->turn, occupied))
        targets |= BIT(king - 2);
    return targets && !in_check(board) ? targets : 0;
}

/* The squares that the piece on `from` can move to, ignoring whether its king is left in check. */
static inline bitboard pseudo_legal_targets(const struct board *board, int from)
{
    bitboard occupied = occupied_squares(board), not_own = ~board->colors[board->turn];
    switch (board->squares[from]) {
    case PAWN:
        return pawn_targets(board, from);
    case KNIGHT:
        return not_own & attacks_from[from].knight;
    case BISHOP:
        return not_own & bishop_attacks(from, occupied);
    case ROOK:
        return not_own & rook_attacks(from, occupied);
    case QUEEN:
        return not_own & (bishop_attacks(from, occupied) | rook_attacks(from, occupied));
    default:
        return (not_own & attacks_from[from].king) | castling_targets(board, from);
    }
}

/* Tests the move without making it, by looking for attackers under the occupancy after the move. */
static inline bool leaves_king_safe(const struct board *board, int from, int to)
{
    bitboard captured = BIT(to);
    if (board->squares[from] == PAWN && captured & en_passant_target(board))
        captured = BIT(SQUARE(FILE_OF(to), RANK_OF(from)));
    bitboard occupied = (occupied_squares(board) & ~BIT(from) & ~captured) | BIT(to);
    int king = board->squares[from] == KING ? to : king_square(board, board->turn);
    return !(attackers(board, king, !board->turn, occupied) & ~captured);
}

/* The squares whose pieces need leaves_king_safe: the king, and any piece that may be pinned. In check, or
 * with an en passant capture available, every piece needs it. */
static bitboard pieces_to_verify(const struct board *board)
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
    bitboard to_verify = pieces_to_verify(board);
    struct move *move = list->moves;
    for (bitboard own = board->colors[board->turn]; own;) {
        int from = pop_square(&own);
        for (bitboard targets = pseudo_legal_targets(board, from); targets;) {
            int to = pop_square(&targets);
            if (BIT(from) & to_verify && !leaves_king_safe(board, from, to))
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
        for (bitboard targets = pseudo_legal_targets(board, from); targets;)
            if (leaves_king_safe(board, from, pop_square(&targets)))
                return true;
    }
    return false;
}

bitboard legal_origins(const struct board *board, enum piece piece, bitboard among, int to)
{
    /* Where each kind of piece could stand to reach `to` on an empty board. This usually rules out one of a
     * pair of knights, bishops or rooks. */
    const struct attacks *from_target = &attacks_from[to];
    const bitboard candidates[KING + 1] = {
        0, ~0ULL, from_target->knight, from_target->bishop, from_target->rook, ~0ULL, ~0ULL};
    bitboard origins = 0;
    for (among &= pieces_of(board, board->turn, piece) & candidates[piece]; among;) {
        int from = pop_square(&among);
        if (pseudo_legal_targets(board, from) & BIT(to) && leaves_king_safe(board, from, to))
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

void set_en_passant_if_legal(struct board *board, int square)
{
    assert(square < NO_SQUARE);
    board->en_passant = square;
    if (!legal_origins(board, PAWN, attacks_from[square].pawn[!board->turn], square))
        board->en_passant = NO_SQUARE;
}
