/* An AND/OR search with iterative deepening. can_mate needs one attacking move that wins, and is_lost needs
 * every defence to fail. In both, `moves` is the number of moves that the attacker has left. */
#include "puzzle/mate.h"

#include <assert.h>

/* The killer heuristic. For each number of moves left, this is the last defence that held. That defence is
 * tried first, because it will probably refute the next attacking move too. */
struct killers {
    struct move defences[PROVEN_MOVES + 1];
};

static bool can_mate(const struct board *board, int moves, struct killers *killers);

static bool defence_holds(const struct board *board, struct move defence, int moves, struct killers *killers)
{
    struct board after = *board;
    make_move(&after, defence);
    return !can_mate(&after, moves, killers);
}

static bool is_lost(const struct board *board, int moves, struct killers *killers)
{
    if (!moves)
        return in_check(board) && !has_legal_move(board);
    struct move killer = killers->defences[moves];
    if (!is_null_move(killer) && is_legal(board, killer) && defence_holds(board, killer, moves, killers))
        return false;
    struct move_list legal;
    legal_moves(board, &legal);
    for (int i = 0; i < legal.count; i++)
        if (!same_move(legal.moves[i], killer) && defence_holds(board, legal.moves[i], moves, killers)) {
            killers->defences[moves] = legal.moves[i];
            return false;
        }
    return legal.count || in_check(board);
}

/* A cheap filter for the mating move. It is true for every check, and false for most other moves. It passes a
 * move that attacks the king on an empty board, one that could uncover an attack, and the special moves. */
static bool may_check(const struct board *board, struct move move)
{
    const struct attacks *king = &attacks_from[first_square(pieces_of(board, !board->turn, KING))];
    const bitboard lines = king->bishop | king->rook;
    const bitboard checking_squares[KING + 1] = {
        0, king->pawn[!board->turn], king->knight, king->bishop, king->rook, lines};
    return checking_squares[board->squares[move.from]] & BIT(move.to) || lines & BIT(move.from) ||
           move.promotion || move.to == board->en_passant || is_castling(board, move);
}

static bool can_mate(const struct board *board, int moves, struct killers *killers)
{
    struct move_list legal;
    legal_moves(board, &legal);
    for (int i = 0; i < legal.count; i++) {
        if (moves == 1 && !may_check(board, legal.moves[i]))
            continue;
        struct board after = *board;
        make_move(&after, legal.moves[i]);
        if (is_lost(&after, moves - 1, killers))
            return true;
    }
    return false;
}

int mates_in(const struct board *board, int max_moves)
{
    assert(max_moves <= PROVEN_MOVES);
    struct killers killers = {0};
    for (int moves = 1; moves <= max_moves; moves++)
        if (can_mate(board, moves, &killers))
            return moves;
    return NO_MATE;
}

int mated_in(const struct board *board, int max_moves)
{
    assert(max_moves <= PROVEN_MOVES);
    struct killers killers = {0};
    for (int moves = 0; moves <= max_moves; moves++)
        if (is_lost(board, moves, &killers))
            return moves;
    return NO_MATE;
}
