/* Move extraction: the lenient rules, the removal of reasoning, and the time that long replies take. */
#include "player/extract.h"
#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "chess/notation.h"
#include "puzzle/answer.h"

#include "check.h"

static struct board board_of(const char *fen)
{
    struct board board;
    struct error err = {0};
    REQUIRE(fen_read(fen, &board, &err), err);
    return board;
}

/* The move that lenient extraction finds, legal or not, or "none". */
static struct move_text lenient(const struct board *board, const struct str *reply)
{
    struct move move;
    enum move_error error = extract_leniently(board, reply->data, reply->length, &move);
    CHECK_THAT(error != MOVE_OK || is_legal(board, move), "%s", reply->data);
    return error == MOVE_OK || error == MOVE_ILLEGAL ? uci_of(move) : (struct move_text){"none"};
}

/* A row of the fixture is either "FEN" and a position, or the expected move and a reply in the last position.
 * In a reply, \n stands for a line break. */
static void lenient_extraction_finds_the_chosen_move(void)
{
    struct str table = {0}, reply = {0};
    struct error err = {0};
    struct board board = start_board();
    REQUIRE(file_read_text("tests/fixtures/replies/lenient.tsv", &table, &err), err);
    int rows = 0;
    for (char *rest = table.data, *row; (row = strtok_r(rest, "\n", &rest)); rows++) {
        const char *expected = strsep(&row, "\t");
        if (!strcmp(expected, "FEN")) {
            board = board_of(row);
            continue;
        }
        str_clear(&reply);
        for (const char *c = row; *c; c++)
            str_putc(&reply, *(strncmp(c, "\\n", 2) != 0 ? c : (c++, "\n")));
        struct move_text found = lenient(&board, &reply);
        CHECK_THAT(!strcmp(found.text, expected), "%s, not %s: %s", found.text, expected, row);
    }
    CHECK(rows > 100);
    str_free(&table);
    str_free(&reply);
}

static void lenient_extraction_agrees_with_the_corpus(void)
{
    if (!corpus_folder())
        return;
    char *path = xformat("%s/cases/replies.jsonl", corpus_folder()), fen[100];
    struct str lines = {0}, reply = {0};
    struct json_doc doc = {0};
    struct error err = {0};
    REQUIRE(file_read_text(path, &lines, &err), err);
    int rows = 0;
    for (char *rest = lines.data, *line; (line = strtok_r(rest, "\n", &rest)); rows++) {
        REQUIRE(json_parse(&doc, line, strlen(line), &err), err);
        struct json row = json_root(&doc), expected = json_get(row, "expected");
        str_clear(&reply);
        CHECK(json_chars(json_get(row, "fen"), fen, sizeof fen) &&
              json_string(json_get(row, "reply"), &reply));
        struct board board = board_of(fen);
        struct move move;
        bool legal = extract_leniently(&board, reply.data, reply.length, &move) == MOVE_OK;
        CHECK_THAT(legal ? json_equals(expected, uci_of(move).text) : !json_present(expected), "%s", line);
    }
    CHECK(rows > 20);
    json_free(&doc);
    str_free(&lines);
    str_free(&reply);
    free(path);
}

static void no_rule_credits_a_move_in_the_reasoning(void)
{
    const char *const cases[][2] = {
        {"<think>\nd2d4 or\nc2c4\n</think>\n\ne2e4", "e2e4"},
        {"d2d4 is dull </think> e2e4", "e2e4"},
        {"e2e4<think> d2d4", "e2e4"},
        {"<think> d2d4 </think> pass", "none"},
        {"d2d4 </think>", "none"},
        {"<think> d2d4", "none"},
    };
    const struct board board = start_board();
    struct str line = {0};
    for (int i = 0; i < LENGTH(cases); i++) {
        const char *reply = cases[i][0];
        struct move move;
        CHECK_TEXT(extract_move(&board, reply, strlen(reply), &move) ? "none" : uci_of(move).text,
                   cases[i][1]);
        move = answer_find(&board, reply, strlen(reply));
        CHECK_TEXT(is_null_move(move) ? "none" : uci_of(move).text, cases[i][1]);
        answer_first_line(reply, strlen(reply), &line);
        CHECK(!strstr(line.data, "d2d4") && (*cases[i][1] == 'n' || !strcmp(line.data, cases[i][1])));
    }
    str_free(&line);
}

/* Each of these replies would take minutes if a regular expression backtracked over the text. */
static void a_long_reply_takes_linear_time(void)
{
    const char *const pieces[] = {"d4 ",
                                  "\\boxed{",
                                  "<answer>",
                                  "Final answer: x",
                                  "final answer ",
                                  "<think></think>",
                                  "d4, ",
                                  "\n",
                                  " ",
                                  "*",
                                  "1/",
                                  "\xff"};
    const struct board board = start_board();
    struct str reply = {0};
    for (int i = 0; i < LENGTH(pieces); i++) {
        for (str_clear(&reply); reply.length < 200000;)
            str_puts(&reply, pieces[i]);
        lenient(&board, &reply);
        str_puts(&reply, "\nFinal answer: e4");
        CHECK_THAT(!strcmp(lenient(&board, &reply).text, "e2e4"), "after many of '%s'", pieces[i]);
    }
    str_free(&reply);
}

int main(void)
{
    RUN(lenient_extraction_finds_the_chosen_move);
    RUN(lenient_extraction_agrees_with_the_corpus);
    RUN(no_rule_credits_a_move_in_the_reasoning);
    RUN(a_long_reply_takes_linear_time);
    return tests_status();
}
