#include "puzzle/mate.h"

#include <assert.h>

/* By moves left: the defence that last held, which will most likely hold against the next try too. */
struct memory {
    struct move defences[PROVEN_MOVES + 1];
};

static bool can_mate(const struct board *board, int moves, struct memory *memory);

static bool holds(const struct board *board, struct move defence, int moves, struct memory *memory)
{
    struct board after = *board;
    make_move(&after, defence);
    return !can_mate(&after, moves, memory);
}

static bool is_lost(const struct board *board, int moves, struct memory *memory)
{
    if (!moves)
        return in_check(board) && !has_legal_move(board);
    struct move last = memory->defences[moves];
    if (!is_null_move(last) && is_legal(board, last) && holds(board, last, moves, memory))
        return false;
    struct move_list legal;
    legal_moves(board, &legal);
    for (int i = 0; i < legal.count; i++)
        if (!same_move(legal.moves[i], last) && holds(board, legal.moves[i], moves, memory)) {
            memory->defences[moves] = legal.moves[i];
            return false;
        }
    return legal.count || in_check(board);
}

/* True of every check, and of few other moves. */
static bool may_check(const struct board *board, struct move move)
{
    const struct attacks *king = &attacks_from[first_square(pieces_of(board, !board->turn, KING))];
    const bitboard lines = king->bishop | king->rook;
    const bitboard posts[KING + 1] = {0,    king->pawn[!board->turn], king->knight, king->bishop, king->rook,
                                      lines};
    return posts[board->squares[move.from]] & BIT(move.to) || lines & BIT(move.from) || move.promotion ||
           move.to == board->en_passant || is_castling(board, move);
}

static bool can_mate(const struct board *board, int moves, struct memory *memory)
{
    struct move_list legal;
    legal_moves(board, &legal);
    for (int i = 0; i < legal.count; i++) {
        if (moves == 1 && !may_check(board, legal.moves[i]))
            continue;
        struct board after = *board;
        make_move(&after, legal.moves[i]);
        if (is_lost(&after, moves - 1, memory))
            return true;
    }
    return false;
}

int mates_in(const struct board *board, int most)
{
    assert(most <= PROVEN_MOVES);
    struct memory memory = {0};
    for (int moves = 1; moves <= most; moves++)
        if (can_mate(board, moves, &memory))
            return moves;
    return NO_MATE;
}

int mated_in(const struct board *board, int most)
{
    assert(most <= PROVEN_MOVES);
    struct memory memory = {0};
    for (int moves = 0; moves <= most; moves++)
        if (is_lost(board, moves, &memory))
            return moves;
    return NO_MATE;
}
