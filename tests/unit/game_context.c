/* The lines that go before a model's prompt in a game. Player ids do not cover this wording, so it must not
 * change. */
#include "players/game_context.h"
#include "check.h"
#include "chess/notation.h"

static void moves_then_the_rejection_then_the_legal_moves(void)
{
    struct error err = {0};
    struct board start;
    struct game game = {0};
    REQUIRE(fen_read("7k/8/8/8/8/8/r7/7K w - - 0 9", &start, &err), err);
    game_begin(&game, &start);
    for (const char *const *text = (const char *const[]){"h1g1", "a2b2", "g1h1", "b2b1", NULL}; *text;
         text++) {
        struct move move;
        REQUIRE(uci_move_read(&game.board, *text, &move, &err), err);
        game_play(&game, move);
    }
    struct request request = {game.board, .game = &game, .rejections = 2, {MOVE_ILLEGAL, {7, 6, 0}}};
    struct str out = {0};
    game_context_write(&request, 3, true, &out);
    CHECK_TEXT(out.data, "Game so far: 9... Rb2 10. Kh1 Rb1+\n"
                         "Answer 2 was refused: h1g1 is not legal here.\n"
                         "Legal moves: h1g2 h1h2\n");
    str_clear(&out);
    request.last_rejected.error = MOVE_EMPTY_OUTPUT;
    game_context_write(&request, 0, false, &out);
    CHECK_TEXT(out.data, "Answer 2 was refused: it was empty.\n");
    str_clear(&out);
    request.rejections = 0;
    game_context_write(&request, 0, true, &out);
    CHECK_TEXT(out.data, "");
    str_free(&out);
    game_free(&game);
}

int main(void)
{
    RUN(moves_then_the_rejection_then_the_legal_moves);
    return tests_status();
}
