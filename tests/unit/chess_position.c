/* Tests of reading a record's position, id and training target. */
#include "base/file.h"
#include "base/memory.h"
#include "check.h"
#include "chess/position.h"

static struct record record;
static struct position position;

static bool load(const char *line)
{
    str_clear(&record.line);
    str_puts(&record.line, line);
    return record_parse(&record) && position_read(&record, &position);
}

/* A record of the starting position and these fields, in which ' stands for ". */
static bool load_fields(const char *fields)
{
    char *line = xformat("{'fen':'" START_FEN "',%s}", fields);
    for (char *quote; (quote = strchr(line, '\''));)
        *quote = '"';
    bool loaded = load(line);
    free(line);
    return loaded;
}

static const char *describe_target(enum target source)
{
    static char text[256];
    struct scored_moves list;
    if (record.bad.failed || !position_target(&record, &position, source, &list))
        return record.bad.message;
    for (int i = 0, length = 0; i < list.count; i++)
        length += sprintf(text + length, "%s %g;", uci_of(list.moves[i].move).text, list.moves[i].score_cp);
    return text;
}

static void chessmaxx_records_load_as_they_are(void)
{
    struct str file = {0};
    struct error err = {0};
    REQUIRE(file_read_text("tests/fixtures/chess/chessmaxx.jsonl", &file, &err), err);
    char *rest = file.data;
    CHECK(load(strsep(&rest, "\n")));
    CHECK_TEXT(position.id, "pgn-00000001-0a1b2c3d4e5f-ply-002");
    CHECK_TEXT(describe_target(TARGET_FIRST_PRESENT), "g1f3 38;b1c3 30;c2c3 30;");
    CHECK(load(strsep(&rest, "\n")) && position.teacher.count == 0);
    CHECK_TEXT(position.id, "pgn-00000002-5f4e3d2c1b0a-ply-058");
    str_free(&file);
}

static void the_target_is_the_first_present_and_must_be_valid(void)
{
    static const char *const cases[][2] = {
        {"'played':'a2a3','solution':'b2b3','target_move':'c2c3','teacher_moves':[]", "c2c3 0;"},
        {"'played':'a2a3','solution':['b2b3','e7e5'],'target_move':null", "b2b3 0;"},
        {"'played':'a2a3'", "a2a3 0;"},
        {"'ply':0", "no teacher_moves, target_move, solution or played; sf-label adds the first"},
        {"'played':'e4'", "played: 'e4' is not a UCI move such as e2e4"},
        {"'target_move':'e2e5'", "target_move: 'e2e5' is illegal"},
        {"'teacher_moves':'e2e4'", "teacher_moves: not an array"},
        {"'teacher_moves':['e2e4']", "teacher_moves: each must be an object with move and score_cp"},
        {"'teacher_moves':[{'move':'e2e5','score_cp':1}]", "teacher_moves: 'e2e5' is illegal"},
        {"'teacher_moves':[{'move':'e2e4','score_cp':0.3}]",
         "teacher_moves: 'e2e4' needs a score_cp in whole centipawns"},
        {"'teacher_moves':[{'move':'e2e4','score_cp':2},{'move':'e2e4','score_cp':1}]",
         "teacher_moves: 'e2e4' is listed twice"},
        {"'teacher_moves':[{'move':'e2e4','score_cp':1},{'move':'d2d4','score_cp':2}]",
         "teacher_moves: not sorted best first"},
    };
    for (int i = 0; i < LENGTH(cases); i++) {
        load_fields(cases[i][0]);
        CHECK_TEXT(describe_target(TARGET_FIRST_PRESENT), cases[i][1]);
    }
    CHECK(load_fields("'played':'a2a3','target_move':'c2c3'"));
    CHECK_TEXT(describe_target(TARGET_PLAYED), "a2a3 0;");
    CHECK_TEXT(describe_target(TARGET_SOLUTION), "no solution");
}

static void a_position_is_valid_and_unfinished(void)
{
    static const char *const cases[][2] = {
        {"{}", "no fen"},
        {"{\"fen\":7}", "fen is not a short string"},
        {"{\"fen\":\"8/8/8/8/8/8/8/8 w - -\"}", "bad fen: White has no king"},
        {"{\"fen\":\"R6k/8/6K1/8/8/8/8/8 b - -\"}", "the position is finished: checkmate"},
    };
    for (int i = 0; i < LENGTH(cases); i++)
        CHECK_TEXT(load(cases[i][0]) ? "loaded" : record.bad.message, cases[i][1]);
}

static void ids_come_from_the_record_or_the_fen(void)
{
    CHECK(load_fields("'position_id':17,'example_id':'x'"));
    CHECK_TEXT(position.id, "17");
    CHECK(!load_fields("'position_id':[]"));

    CHECK(load("{\"fen\":\"7k/8/8/8/8/8/8/KR6 w - - 0 1\"}"));
    struct position first = position;
    CHECK(load("{\"fen\":\"7k/8/8/8/8/8/8/KR6  w - -\"}"));
    CHECK_TEXT(position.id, first.id);
    CHECK(load("{\"fen\":\"7k/8/8/8/8/8/8/KR6 b - -\"}") && strcmp(position.id, first.id) != 0);
}

int main(void)
{
    RUN(chessmaxx_records_load_as_they_are);
    RUN(the_target_is_the_first_present_and_must_be_valid);
    RUN(a_position_is_valid_and_unfinished);
    RUN(ids_come_from_the_record_or_the_fen);
    record_free(&record);
    return tests_status();
}
