/* Tests the tokens of {piece_tokens}. With the argument `names` or `features` it prints that table instead,
 * for tests/programs/piece-tokens.bats and tests/reference/piece_values.py. */
#include "text/piece_tokens.h"

#include "check.h"
#include "chess/notation.h"
#include "chess/symmetry.h"
#include "text/piece_features.h"
#include "text/prompt.h"

/* Every promotion for both sides, castling, en passant, and the position with the most legal moves. */
static const char *const fens[] = {
    "1n1n1n1n/P1P1P1P1/8/8/8/k7/8/K7 w - - 0 1",
    "n1n1n1n1/1P1P1P1P/8/8/8/k7/8/K7 w - - 0 1",
    "k7/8/K7/8/8/8/p1p1p1p1/1N1N1N1N b - - 0 1",
    "k7/8/K7/8/8/8/1p1p1p1p/N1N1N1N1 b - - 0 1",
    "r3k2r/8/8/3pP3/8/8/8/R3K2R w KQkq d6 0 2",
    "r3k2r/8/8/8/3Pp3/8/8/R3K2R b KQkq d3 0 2",
    "R6R/3Q4/1Q4Q1/4Q3/2Q4Q/Q4Q2/pp1Q4/kBNN1KB1 w - - 0 1",
    "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1",
    "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1",
};

static struct board board_of(const char *fen)
{
    struct error err = {0};
    struct board board;
    REQUIRE(fen_read(fen, &board, &err), err);
    return board;
}

static void check_prompt(const char *fen, const char *want)
{
    struct str text = {0};
    template_render("{piece_tokens}", "", &(struct prompt_input){.board = board_of(fen)}, &text);
    CHECK_TEXT(text.data, want);
    str_free(&text);
}

/* Checks the prompt's length, and that a token stands for a legal move if and only if it is that move's. */
static void check_position(const struct board *board)
{
    struct str text = {0};
    template_render("{piece_tokens}", "", &(struct prompt_input){.board = *board}, &text);
    int length = 0, pieces = count_squares(board->colors[WHITE] | board->colors[BLACK]);
    for (const char *at = text.data; (at = strchr(at, '<')); at++)
        length++;
    CHECK_THAT(length == pieces + 2 && length <= 34, "%s", text.data);
    str_free(&text);

    struct move_list legal;
    legal_moves(board, &legal);
    for (const struct move *move = legal.moves; move < legal.moves + legal.count; move++) {
        struct move back = {0};
        CHECK(piece_token_move(board, piece_token_of_move(board, *move), &back));
        CHECK_TEXT(uci_of(back).text, uci_of(*move).text);
    }
    int legal_tokens = 0;
    for (int token = -1; token <= PIECE_TOKEN_COUNT; token++) {
        struct move move;
        legal_tokens += piece_token_move(board, token, &move) && move_list_contains(&legal, move);
    }
    CHECK_THAT(legal_tokens == legal.count, "%s: %d tokens are legal", fen_of(board).text, legal_tokens);
}

static void each_legal_move_has_exactly_one_token(void)
{
    for (size_t i = 0; i < sizeof fens / sizeof *fens; i++) {
        struct board board = board_of(fens[i]);
        struct move_list legal;
        check_position(&board);
        legal_moves(&board, &legal);
        for (int k = 0; k < legal.count; k++) {
            struct board next = board;
            make_move(&next, legal.moves[k]);
            check_position(&next);
        }
    }
}

static void castling_rights_and_en_passant_change_the_prompt(void)
{
    check_prompt("r3k2r/8/8/3pP3/8/8/8/R3K2R w - - 0 2",
                 "<|board|><|pd5|><|ra8|><|ke8|><|rh8|><|Ra1|><|Ke1|><|Rh1|><|Pe5|><|move|>");
    check_prompt(
        "r3k2r/8/8/3pP3/8/8/8/R3K2R w Kq d6 0 2",
        "<|board|><|pd5:ep|><|ra8:castle|><|ke8|><|rh8|><|Ra1|><|Ke1|><|Rh1:castle|><|Pe5|><|move|>");
    check_prompt("r3k2r/8/8/3pP3/8/8/8/R3K2R w Qk - 0 2",
                 "<|board|><|pd5|><|ra8|><|ke8|><|rh8:castle|><|Ra1:castle|><|Ke1|><|Rh1|><|Pe5|><|move|>");
}

static void black_sees_its_position_as_white(void)
{
    check_prompt(
        "r3k2r/8/8/8/3Pp3/8/8/R3K2R b Qk d3 0 2",
        "<|board|><|pd5:ep|><|ra8:castle|><|ke8|><|rh8|><|Ra1|><|Ke1|><|Rh1:castle|><|Pe5|><|move|>");
    struct board board = board_of(fens[2]);
    struct move move = {0};
    CHECK(uci_move_parse("c2d1n", 5, &move));
    CHECK_TEXT(piece_tokens()[piece_token_of_move(&board, move)].name, "<|Pc7-d8=N|>");
}

static void print_names(void)
{
    for (int i = 0; i < PIECE_TOKEN_COUNT; i++)
        puts(piece_tokens()[i].name);
}

static void print_features(void)
{
    struct piece_features f = piece_features_list();
    for (const struct feature_entry *e = f.entries; e < f.entries + f.entry_count; e++)
        printf("%d %d %.5f\n", e->token, e->feature, e->weight);
    free(f.entries);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        (strcmp(argv[1], "names") ? print_features : print_names)();
        return 0;
    }
    RUN(each_legal_move_has_exactly_one_token);
    RUN(castling_rights_and_en_passant_change_the_prompt);
    RUN(black_sees_its_position_as_white);
    return tests_status();
}
