/* Fuzzes the FEN reader. An accepted board, and each board one legal move later, must survive being written
 * as a FEN and read again. */
#include "fuzz.h"

enum { MAX_COUNTER = 999999 };

static void check_round_trip(const struct board *board)
{
    struct board again;
    MUST(fen_read(fen_of(board).text, &again, &(struct error){0}) && same_board(board, &again));
}

void fuzz(char *bytes, size_t length)
{
    (void)length;
    struct board board;
    struct error err = {0};
    if (!fen_read(bytes, &board, &err))
        return MUST(has_message(&err));
    check_round_trip(&board);

    struct move_list list;
    legal_moves(&board, &list);
    MUST(list.count <= MAX_MOVES && has_legal_move(&board) == (list.count > 0));
    for (int i = 0; i < list.count; i++) {
        struct board after = board;
        MUST(is_legal(&board, list.moves[i]));
        make_move(&after, list.moves[i]);
        MUST(!checkers(&after, board.turn));
        if (after.halfmove_clock <= MAX_COUNTER && after.move_number <= MAX_COUNTER)
            check_round_trip(&after);
    }
}
