/* The solver's prompts, and how it reads replies. A scripted player stands in for the model. */
#include "base/memory.h"
#include "player/queue.h"
#include "puzzle/answer.h"
#include "puzzle/solver.h"

#include "check.h"

/* Rh8 mates. */
#define FEN "k7/8/1K6/8/8/8/7R/8 w - - 0 1"
#define RECORD "{\"fen\":\"" FEN "\",\"solution\":\"h2h8\",\"themes\":[\"mateIn3\"],\"index\":2}"
#define REQUEST "Give the one best move in this chess position, in UCI notation.\n"
#define QUESTION "You are a chess engine.\n" REQUEST "FEN: " FEN "\nMove:"
#define ROOK_MOVES " h2a2 h2b2 h2c2 h2d2 h2e2 h2f2 h2g2 h2h3 h2h4 h2h5 h2h6 h2h7 h2h8"
#define LIST(first) " Choose from:" first ROOK_MOVES " b6a5 b6b5 b6c5 b6a6 b6c6 b6c7\nMove:"
#define INVALID(reply) " " reply "\nCritic: \"" reply "\" is not a legal move." LIST(" h2h1")
#define SLOWER(reply)                                                                  \
    " " reply "\nCritic: \"" reply "\" plays h2h1, which is legal but no improvement." \
    " Before it: you mate in 1. After it: you mate in 1." LIST("")

struct scripted_player {
    struct batch_player batch;
    const char *const *lines; /* the reply to each attempt */
    size_t longest_prompt;    /* a longer prompt is refused */
    int batches;
};

static void answer_from_script(struct batch_player *player, struct request **requests, int count)
{
    struct scripted_player *scripted = (struct scripted_player *)player;
    scripted->batches++;
    for (int i = 0; i < count; i++)
        if (strlen(requests[i]->prompt) > scripted->longest_prompt)
            requests[i]->reply.status = REPLY_REFUSED, error_set(&requests[i]->reply.error, "too long");
        else
            str_puts(&requests[i]->reply.text, scripted->lines[requests[i]->attempt]);
}

/* The last run of the solver. */
static struct {
    struct record record;
    struct str output;
    struct json_doc doc;
    int batches;
} last;

static struct json solve_puzzle(const char *puzzle, enum mode mode, size_t longest_prompt,
                                const char *const *lines, int count)
{
    static const struct player_ops ops = {batch_submit, batch_collect, batch_cancel, NULL, NULL};
    struct scripted_player scripted = {
        {.player.ops = &ops, .answer = answer_from_script}, lines, longest_prompt, 0};
    struct judge judge = {.settings = {JUDGE_DEFAULTS}, &(struct stockfish_settings){"/no/engine", 0}};
    struct solver_settings settings = {mode, count, .prompts = true, .keep_prompts = true,
                                       .shares_prefixes = true};
    struct solver *solver = solver_new(settings, &scripted.batch.player, &judge, 1);
    struct record *record = &last.record;
    struct error err = {0};
    str_clear(&record->line);
    str_puts(&record->line, puzzle);
    REQUIRE(record_parse(record) && solver_work(solver, 0, &record, 1, &err), err);
    solver_free(solver);
    str_clear(&last.output);
    record_render(record, &last.output);
    REQUIRE(json_parse(&last.doc, last.output.data, last.output.length, &err), err);
    last.batches = scripted.batches;
    return json_root(&last.doc);
}

static struct json solve(enum mode mode, size_t longest_prompt, const char *const *lines, int count)
{
    return solve_puzzle(RECORD, mode, longest_prompt, lines, count);
}

static void check_prompts(struct json result, const char *const *prompts, int count)
{
    struct json replies = json_get(result, "replies");
    if (!CHECK(json_count(replies) == count))
        return;
    for (struct json reply = json_first(replies); count--; reply = json_next(reply)) {
        char prompt[2000] = "";
        json_chars(json_get(reply, "prompt"), prompt, sizeof prompt);
        CHECK_TEXT(prompt, *prompts++);
    }
}

static void a_move_is_the_first_legal_uci_word_else_the_first_legal_san(void)
{
    const char *const cases[][2] = {
        {"I play E1E2 or e1d1", "e1e2"},
        {"Kd1 e1e3 e1e2", "e1e2"},
        {"Kd3 Kd1\u00a0Kf1", "e1d1"},
        {"a8=N", "a7a8n"},
        {"O-O", "e1g1"},
        {"Rh8+", "h1h8"},
        {"Nbd2", "b1d2"},
        {"Nd2", "none"},
        {"kd1", "none"},
        {"e1e2.", "none"},
        {"1.Kd1", "none"},
        {"Kd1!", "none"},
        {"a7a8", "none"},
        {" \n", "none"},
        {"x\ne1e2", "e1e2"},
    };
    struct board board;
    struct error err = {0};
    REQUIRE(fen_read("4k3/P7/8/8/8/5N2/8/1N2K2R w K - 0 1", &board, &err), err);
    for (int i = 0; i < LENGTH(cases); i++) {
        struct move move = answer_find(&board, cases[i][0], strlen(cases[i][0]));
        CHECK_TEXT(is_null_move(move) ? "none" : uci_of(move).text, cases[i][1]);
    }
    CHECK(is_null_move(answer_find(&board, "Kd1\0", 4)));
}

static void a_pawn_push_is_not_a_capture(void)
{
    const char *corpus = corpus_folder();
    if (!corpus)
        return;
    char *path = xformat("%s/cases/pawn-push-not-capture.tsv", corpus), fen[100], answer[16], expected[16];
    FILE *file = fopen(path, "r");
    free(path);
    if (!CHECK(file))
        return;
    int rows = 0;
    while (fscanf(file, " %99[^\t] %15s %15s", fen, answer, expected) == 3) {
        struct board board;
        if (!rows++ || !CHECK(fen_read(fen, &board, &(struct error){0})))
            continue;
        struct move move = answer_find(&board, answer, strlen(answer));
        CHECK_TEXT(is_null_move(move) ? "illegal" : uci_of(move).text, expected);
    }
    CHECK(rows > 5);
    fclose(file);
}

static void modulo_reads_one_clean_line(void)
{
    const char *const cases[][2] = {{"\n Engine: Move:e2e4 \r\nd2d4", "e2e4"},
                                    {"e4: good", "e4: good"},
                                    {"a\tb\x1b\xc2", "a b\ufffd\ufffd"},
                                    {"Critic:", ""}};
    struct str line = {0};
    for (int i = 0; i < LENGTH(cases); i++) {
        answer_first_line(cases[i][0], strlen(cases[i][0]), &line);
        CHECK_TEXT(line.data, cases[i][1]);
    }
    str_free(&line);
}

static void normal_and_cheating_ask_once(void)
{
    const char *const lines[] = {"Try\nRh1", "h2h8"};
    struct json result = solve(MODE_NORMAL, SIZE_MAX, lines, LENGTH(lines));
    check_prompts(result, (const char *[]){QUESTION}, 1);
    CHECK(json_equals(json_get(result, "move"), "h2h1") && !json_is_true(json_get(result, "correct")));
    check_prompts(solve(MODE_CHEATING, SIZE_MAX, lines, LENGTH(lines)),
                  (const char *[]){REQUEST "White to move and mate in 1.\nFEN: " FEN "\nMove:"}, 1);
}

static void pass_asks_in_one_batch_and_stops_at_the_first_right_reply(void)
{
    const char *const lines[] = {"no", "h2h1", "Rh8#", "h2h3"};
    struct json result = solve(MODE_PASS, SIZE_MAX, lines, LENGTH(lines));
    check_prompts(result, (const char *[]){QUESTION, QUESTION, QUESTION}, 3);
    CHECK(last.batches == 1 && json_is_true(json_get(result, "correct")));
    CHECK(json_equals(json_get(result, "move"), "h2h8") &&
          json_equals(json_get(result, "raw_output"), "Rh8#"));

    result = solve(MODE_PASS, SIZE_MAX, (const char *[]){"no", "h2h1", "h2h3", "no"}, 4);
    CHECK(json_equals(json_get(result, "move"), "h2h1") && json_is_true(json_get(result, "legal")));
}

static void modulo_feeds_back_and_starts_over_after_three_invalid_replies(void)
{
    const char *const lines[] = {"a\nh2h8", "a", "b", "b", "Move: Rh1", "Rh1", "c", "d", "h2h8", "unused"};
    const char *const prompts[] = {QUESTION,
                                   QUESTION INVALID("a"),
                                   QUESTION INVALID("a"),
                                   QUESTION,
                                   QUESTION INVALID("b"),
                                   QUESTION INVALID("b") SLOWER("Rh1"),
                                   QUESTION INVALID("b") SLOWER("Rh1"),
                                   QUESTION INVALID("b") SLOWER("Rh1") INVALID("c"),
                                   QUESTION INVALID("b") SLOWER("Rh1") INVALID("c") INVALID("d")};
    struct json result = solve(MODE_MODULO, SIZE_MAX, lines, LENGTH(lines));
    check_prompts(result, prompts, LENGTH(prompts));
    CHECK(json_is_true(json_get(result, "correct")));
}

static void the_critic_says_who_mates_after_a_wrong_move(void)
{
    const char *const lines[] = {"Kh1", "Rf1", "Rxd8#"};
    solve_puzzle("{\"fen\":\"3r2k1/5ppp/8/8/8/8/5PPP/3R2K1 w - - 0 1\",\"solution\":\"d1d8\"}", MODE_MODULO,
                 SIZE_MAX, lines, LENGTH(lines));
    CHECK(strstr(last.output.data, "Before it: you mate in 1. After it: your opponent mates in 1."));
    CHECK(strstr(last.output.data, "Before it: you mate in 1. After it: no forced mate within 3 moves."));
}

static void a_prompt_too_long_loses_its_oldest_feedback(void)
{
    const char *const lines[] = {"a", "Rh1", "b", "c"};
    const char *const prompts[] = {QUESTION, QUESTION INVALID("a"), QUESTION INVALID("a") SLOWER("Rh1"),
                                   QUESTION SLOWER("Rh1") INVALID("b")};
    check_prompts(solve(MODE_MODULO, strlen(prompts[2]), lines, LENGTH(lines)), prompts, LENGTH(prompts));
    solve(MODE_MODULO, strlen(QUESTION) - 1, lines, LENGTH(lines));
    CHECK(last.record.bad.failed && !strcmp(last.record.bad.message, "too long"));
}

int main(void)
{
    RUN(a_move_is_the_first_legal_uci_word_else_the_first_legal_san);
    RUN(a_pawn_push_is_not_a_capture);
    RUN(modulo_reads_one_clean_line);
    RUN(normal_and_cheating_ask_once);
    RUN(pass_asks_in_one_batch_and_stops_at_the_first_right_reply);
    RUN(modulo_feeds_back_and_starts_over_after_three_invalid_replies);
    RUN(the_critic_says_who_mates_after_a_wrong_move);
    RUN(a_prompt_too_long_loses_its_oldest_feedback);
    return tests_status();
}
