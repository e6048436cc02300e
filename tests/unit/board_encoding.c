/* Tests a board model's move tokens, input planes and values. tests/support/scratch_parity.py checks the
 * tokens against python-chess. */
#include "text/board_encoding.h"

#include "check.h"
#include "chess/notation.h"
#include "text/board_planes.h"
#include "text/value_encoding.h"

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

/* tests/reference/plane_values.py computes the checksums. */
static void the_planes_are_those_of_python_chess(void)
{
    FILE *file = fopen("tests/fixtures/scratch/planes.tsv", "re");
    struct token_ids tokens = {0};
    int positions = 0;
    char fen[100];
    for (long want; file && fscanf(file, " %99[^\t]%ld", fen, &want) == 2; positions++) {
        struct error err = {0};
        struct board board;
        float planes[SQUARES][BOARD_PLANES];
        long sum = 0;
        REQUIRE(fen_read(fen, &board, &err), err);
        tokens.count = 0;
        board_encode(&board, &tokens);
        board_planes(tokens.ids, planes);
        for (long i = 0; i < (long)SQUARES * BOARD_PLANES; i++)
            sum += lroundf(8 * planes[i / BOARD_PLANES][i % BOARD_PLANES]) * (i * i % 10007 + 1);
        CHECK_THAT(sum == want, "%s", fen);
    }
    CHECK(positions == 150 && !fclose(file));
    free(tokens.ids);
}

static void a_score_comes_back_from_its_training_target(void)
{
    for (int cp = -1500; cp <= 1500; cp += 50) {
        float logits[VALUE_BINS];
        value_target(value_of_score(cp), 0.5, logits);
        for (int bin = 0; bin < VALUE_BINS; bin++)
            logits[bin] = logf(logits[bin]);
        struct value_parts parts = value_of_logits(logits);
        CHECK_NEAR(score_of_value((double)parts.win - parts.loss), cp, 1);
    }
}

static void a_quicker_mate_is_worth_more_than_a_slower_one_or_any_material(void)
{
    for (int moves = 1; moves < 14; moves++)
        CHECK(value_of_score(MATE_CP - moves) > value_of_score(MATE_CP - moves - 1));
    CHECK(value_of_score(MATE_CP - 99) > value_of_score(20000) && value_of_score(MATE_CP) <= 1);
    CHECK_NEAR(value_of_score(1 - MATE_CP), -0.99330, 1e-5);
}

int main(void)
{
    RUN(the_planes_are_those_of_python_chess);
    RUN(a_score_comes_back_from_its_training_target);
    RUN(a_quicker_mate_is_worth_more_than_a_slower_one_or_any_material);
    RUN(each_legal_move_comes_back_from_its_token);
    return tests_status();
}
