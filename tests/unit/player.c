/* The player interface: strict move extraction, specs, submit, collect and cancel, and a reply's fields. */
#include <signal.h>

#include "base/hash.h"
#include "base/memory.h"
#include "chess/notation.h"
#include "player/extract.h"
#include "player/reply_record.h"
#include "players/spec.h"

#include "check.h"

static void only_the_first_word_counts(void)
{
    const char *const cases[][2] = {
        {"a7a8q", "a7a8q"},        {" \n\tE1E2 is best", "e1e2"}, {"\u00a0e1e2\u3000x", "e1e2"},
        {"A7A8N\n", "a7a8n"},      {"", "empty_output"},          {" \r\n\u2003", "empty_output"},
        {"e1e2.", "invalid_uci"},  {"Ke2", "invalid_uci"},        {"play e1e2", "invalid_uci"},
        {"e1e", "invalid_uci"},    {"a7a8k", "invalid_uci"},      {"a7a8qq", "invalid_uci"},
        {"0000", "invalid_uci"},   {"e1e2\xc2", "invalid_uci"},   {"a7a8", "illegal_move"},
        {"e1e2q", "illegal_move"}, {"e1e1", "illegal_move"},      {"e1g1", "illegal_move"},
    };
    struct board board;
    struct move move;
    struct error err = {0};
    REQUIRE(fen_read("4k3/P7/8/8/8/8/8/4K2R w - - 0 1", &board, &err), err);
    for (int i = 0; i < LENGTH(cases); i++) {
        enum move_error error = extract_move(&board, cases[i][0], strlen(cases[i][0]), &move);
        CHECK_TEXT(error ? move_error_name(error) : uci_of(move).text, cases[i][1]);
    }
    CHECK(extract_move(&board, "e1e2\0", 5, &move) == MOVE_INVALID_UCI);
}

static void specs_are_read(void)
{
    struct error err = {0};
    struct player_settings s = {.model = {MODEL_DEFAULTS}};
    REQUIRE(player_spec_read("model:Org/M-1, adapter=a:b=c ,selection=legal-rerank,revision=v2,name=My net",
                             &s, &err),
            err);
    CHECK(s.kind == PLAYER_MODEL && s.model.selection == SELECTION_LEGAL_RERANK);
    CHECK_TEXT(s.model.model, "Org/M-1");
    CHECK_TEXT(s.model.adapter, "a:b=c");
    CHECK_TEXT(s.model.revision, "v2");
    CHECK_TEXT(s.name, "My net");
    player_settings_free(&s);

    const char *const cases[][2] = {
        {"random:name=r"},
        {"Material,name=m"},
        {"model:adapter=run/final"},
        {"stockfish:elo=min,movetime=5"},
        {"", "a player is random"},
        {"randy", "not 'randy'"},
        {"random:elo=5", "unknown option 'elo'"},
        {"random:name=", "name is empty"},
        {"stockfish:1350", "'1350' is not KEY=VALUE"},
        {"stockfish:elo=max", "elo takes a whole number"},
        {"stockfish:nodes=0", "nodes takes a whole number"},
        {"model", "needs a model's name"},
        {"model:a,b", "'b' is not KEY=VALUE"},
        {"model:a,selection=best", "greedy|legal-rerank"},
    };
    for (int i = 0; i < LENGTH(cases); i++) {
        s = (struct player_settings){.model = {MODEL_DEFAULTS}};
        bool ok = player_spec_read(cases[i][0], &s, &err);
        CHECK_THAT(cases[i][1] ? !ok && strstr(err.message, cases[i][1]) : ok, "%s: %s", cases[i][0],
                   err.message);
        player_settings_free(&s);
    }
}

/* Submits, cancels and collects at random. Each position has only one legal move, which shows whether a
 * request got its own reply. */
static void stress_player(const char *spec, int steps)
{
    const char *const forced[][2] = {{"7k/8/8/8/8/8/6q1/7K w - - 0 1", "h1g2"},
                                     {"7k/8/8/8/8/8/1q6/K7 w - - 0 1", "a1b2"}};
    struct error err = {0};
    struct player_settings settings = {.jobs = 2};
    REQUIRE(player_spec_read(spec, &settings, &err), err);
    struct player *player = player_open(&settings, &err);
    REQUIRE(player, err);
    struct request *requests = xcalloc(5, sizeof *requests);
    const char *expected[5] = {0};
    struct rng rng = {1};
    for (int outstanding = 0; steps--;) {
        int i = rng_below(&rng, 5), action = rng_below(&rng, 4);
        if (action == 0) {
            struct request *request = player_collect(player);
            CHECK((request != NULL) == (outstanding > 0));
            if (!request || !CHECK(expected[i = request - requests] && request->reply.status == REPLY_OK))
                continue;
            CHECK_TEXT(request->reply.text.data, expected[i]);
            expected[i] = NULL, outstanding--;
        } else if (expected[i]) {
            player_cancel(player, &requests[i]);
            expected[i] = NULL, outstanding--;
        } else {
            REQUIRE(fen_read(forced[action % 2][0], &requests[i].board, &err), err);
            player_submit(player, &requests[i]);
            expected[i] = forced[action % 2][1], outstanding++;
        }
    }
    player_close(player);
    for (int i = 0; i < 5; i++)
        request_free(&requests[i]);
    free(requests);
    player_settings_free(&settings);
}

static void each_request_is_collected_once_unless_cancelled(void)
{
    stress_player("random", 2000);
    stress_player("stockfish:nodes=10", 120);
}

static void a_models_reply_becomes_fields(void)
{
    struct player player = {.name = "m", .id = {"abc"}, .prompt_id = "def", .selection = "greedy"};
    struct request request = {
        .board = start_board(),
        .reply = {.latency_ms = 1.5, .prompt_tokens = 7, .output_tokens = 0, .score_count = 1}};
    str_puts(&request.reply.text, " E2E5 \"\xff");
    str_puts(&request.reply.prompt, "Move:");
    request.reply.scores[0] = (struct move_score){{SQUARE(4, 1), SQUARE(4, 3), NO_PIECE}, 4, -2.25};
    str_puts(&request.reply.answers, "e2e4");
    struct str out = {0};
    player_identity_emit(&player, &out);
    reply_emit(&request, &out);
    CHECK_TEXT(out.data,
               "\"player\":\"m\",\"player_id\":\"abc\",\"selection\":\"greedy\",\"prompt_id\":\"def\","
               "\"raw_output\":\" E2E5 \\\"\\ufffd\",\"move\":\"e2e5\",\"legal\":false,"
               "\"error\":\"illegal_move\",\"latency_ms\":1.5,\"prompt_tokens\":7,\"output_tokens\":0,"
               "\"prompt\":\"Move:\",\"scores\":[{\"move\":\"e2e4\",\"logprob\":-2.25,\"answer\":\"e2e4\"}]");
    str_free(&out);
    request_free(&request);
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    RUN(only_the_first_word_counts);
    RUN(specs_are_read);
    RUN(each_request_is_collected_once_unless_cancelled);
    RUN(a_models_reply_becomes_fields);
    return tests_status();
}
