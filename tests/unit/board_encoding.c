/* Tests a board model's move tokens. tests/support/scratch_parity.py checks them against python-chess. */
#include "text/board_encoding.h"

#include "check.h"
#include "chess/notation.h"

/* The positions cover every promotion for both sides: a push from each of the 8 files, and 7 captures in each
 * direction. They also have castling and en passant. */
static void each_legal_move_comes_back_from_its_token(void)
{
    static const char *const fens[] = {
        "1n1n1n1n/P1P1P1P1/8/8/8/k7/8/K7 w - - 0 1", "n1n1n1n1/1P1P1P1P/8/8/8/k7/8/K7 w - - 0 1",
        "k7/8/K7/8/8/8/p1p1p1p1/1N1N1N1N b - - 0 1", "k7/8/K7/8/8/8/1p1p1p1p/N1N1N1N1 b - - 0 1",
        "r3k2r/8/8/3pP3/8/8/8/R3K2R w KQkq d6 0 2",  "r3k2r/8/8/8/3Pp3/8/8/R3K2R b KQkq d3 0 2",
    };
    bool seen[MOVE_TOKENS] = {0};
    int underpromotions = 0;
    for (size_t i = 0; i < sizeof fens / sizeof *fens; i++) {
        struct error err = {0};
        struct board board;
        struct move_list legal;
        REQUIRE(fen_read(fens[i], &board, &err), err);
        legal_moves(&board, &legal);
        for (const struct move *move = legal.moves; move < legal.moves + legal.count; move++) {
            int token = move_token(&board, *move);
            CHECK_TEXT(uci_of(token_move(&board, token)).text, uci_of(*move).text);
            underpromotions += token >= SQUARE_PAIRS && !seen[token];
            seen[token] = true;
        }
        int legal_tokens = 0;
        for (int token = 0; token < MOVE_TOKENS; token++)
            legal_tokens += is_legal(&board, token_move(&board, token));
        CHECK_THAT(legal_tokens == legal.count, "%s: %d tokens are legal", fens[i], legal_tokens);
    }
    CHECK(underpromotions == 3 * (8 + 2 * 7));
}

int main(void)
{
    RUN(each_legal_move_comes_back_from_its_token);
    return tests_status();
}
