/* Tests of parsing `info` lines, of child processes, and of setting UCI options. */
#include <signal.h>

#include "base/memory.h"
#include "base/progress.h"
#include "base/str.h"
#include "chess/notation.h"
#include "engine/stockfish.h"

#include "check.h"

#define DEPTH_1                                                  \
    "info depth 1 multipv 1 score cp 30 nodes 40 pv e2e4 e7e5\n" \
    "info depth 1 multipv 2 score cp 20 nodes 40 pv d2d4\n"
#define AS_AT_DEPTH_1 "e2e4 30 d2d4 20"

/* Returns the moves and scores that are read from the output of a search limited to 1,000 nodes. */
static const char *search_result_of(const char *output)
{
    static struct str text;
    struct info info = {.node_limit = 1000};
    char *copy = xstrdup(output);
    for (char *rest = copy; rest;)
        info_read(&info, strsep(&rest, "\n"));
    free(copy);
    const struct pv_set *set = info_result(&info);
    str_clear(&text);
    for (int i = 0; i < set->count; i++)
        str_printf(&text, "%s%s %d", i ? " " : "", set->lines[i].move, set->lines[i].score_cp);
    return text.data;
}

static void info_is_read_by_keyword(void)
{
    CHECK_TEXT(search_result_of("info nodes 5 score cp -7 wdl 1 900 99 depth 2 time 1 pv e7e8q"), "e7e8q -7");
    CHECK_TEXT(search_result_of("info depth 3 score mate 2 pv a1a8"), "a1a8 99998");
    CHECK_TEXT(search_result_of("info depth 3 score mate -2 pv a1a8"), "a1a8 -99998");
    CHECK_TEXT(search_result_of("info depth 0 score mate 0"), "");
    CHECK_TEXT(search_result_of("info depth 3 score cp 5 wdl 1 2 997 lowerbound pv a1a8"), "");
    CHECK_TEXT(search_result_of("info depth 3 score cp 5 upperbound wdl 1 2 997 pv a1a8"), "");
}

static void other_lines_are_ignored(void)
{
    CHECK_TEXT(search_result_of(DEPTH_1 "info string depth 9 score cp 1 pv a2a3\n"
                                        "info depth 2 currmove a2a3 currmovenumber 1\n"
                                        "depth 9 score cp 1 pv a2a3\n"
                                        "\ninfo\ninfo depth\ninfo depth 9 score cp\n"
                                        "info depth 9 score cp 1x pv a2a3\n"
                                        "info depth 9 score cp 99999999999999999999 pv a2a3\n"
                                        "info depth 9 score cp 1 pv a2a3a4a5"),
               AS_AT_DEPTH_1);
}

static void pvs_count_only_within_the_node_limit(void)
{
    CHECK_TEXT(search_result_of(DEPTH_1 "info depth 2 multipv 1 score cp 5 nodes 999 pv c2c4\n"
                                        "info depth 2 multipv 2 score cp 9 nodes 999 pv g1f3"),
               "g1f3 9 c2c4 5");
    CHECK_TEXT(search_result_of(DEPTH_1 "info depth 2 multipv 1 score cp 9 nodes 1000 pv c2c4\n"
                                        "info depth 2 multipv 2 score cp 5 nodes 1000 pv g1f3"),
               AS_AT_DEPTH_1);
}

static void an_unfinished_iteration_is_ignored(void)
{
    const char *const second_lines[] = {
        "",
        "info depth 1 multipv 2 score cp 5 pv g1f3",
        "info depth 2 multipv 2 score cp 5 pv c2c4",
        "info depth 2 multipv 3 score cp 5 pv g1f3",
        "info depth 2 multipv 2 score cp 5 upperbound pv g1f3",
    };
    for (int i = 0; i < LENGTH(second_lines); i++) {
        char *output = xformat(DEPTH_1 "info depth 2 multipv 1 score cp 9 pv c2c4\n%s", second_lines[i]);
        CHECK_TEXT(search_result_of(output), AS_AT_DEPTH_1);
        free(output);
    }
}

/* Stockfish prints the first set of depth 2 only if the search has taken over three seconds. */
static void a_slow_machine_gets_the_same_result(void)
{
    CHECK_TEXT(search_result_of(DEPTH_1 "info depth 2 multipv 1 score cp 9 nodes 700 pv c2c4\n"
                                        "info depth 2 multipv 2 score cp 5 nodes 700 pv g1f3\n"
                                        "info depth 2 multipv 1 score cp 9 nodes 1003 pv c2c4\n"
                                        "info depth 2 multipv 2 score cp 7 nodes 1003 pv d2d4\n"
                                        "info depth 3 multipv 1 score cp 9 nodes 1009 pv c2c4"),
               AS_AT_DEPTH_1);
}

static void reads_and_writes_have_deadlines(void)
{
    struct error err = {0};
    struct process *cat = process_start("/bin/cat", &err);
    REQUIRE(cat, err);
    char *line = NULL;
    double later = clock_seconds() + 60;
    CHECK(process_write(cat, "one\r\ntw", later, &err) == IO_OK);
    CHECK(process_read(cat, &line, later, &err) == IO_OK && !strcmp(line, "one"));
    CHECK(process_read(cat, &line, clock_seconds() + 0.05, &err) == IO_TIMEOUT);
    CHECK(process_write(cat, "o\n", later, &err) == IO_OK);
    CHECK(process_read(cat, &line, later, &err) == IO_OK && !strcmp(line, "two"));

    char *flood = xformat("%8000000s", ""); /* fills both pipes, since the test does not read */
    CHECK(process_write(cat, flood, clock_seconds() + 0.05, &err) == IO_TIMEOUT);
    free(flood);
    process_end(cat);
}

static void a_dead_child_is_an_error(void)
{
    struct error err = {0};
    struct process *child = process_start("/bin/false", &err);
    REQUIRE(child, err);
    char *line;
    CHECK(process_read(child, &line, clock_seconds() + 60, &err) == IO_ERROR);
    CHECK(process_write(child, "uci\n", clock_seconds() + 60, &err) == IO_ERROR);
    CHECK_TEXT(err.message, "ended with status 1");
    process_end(child);
}

static void options_are_checked(void)
{
    struct error err = {0};
    struct pool *pool = stockfish_open(&(struct stockfish_settings){0}, 1, &(struct search_request){0}, &err);
    REQUIRE(pool, err);
    const char *const refused[][3] = {
        {"No Such", "1", "has no option No Such"}, {"Skill Level", "21", "from 0 to 20"},
        {"Skill Level", "-1", "from 0 to 20"},     {"Skill Level", "ten", "from 0 to 20"},
        {"Skill Level", "", "from 0 to 20"},       {"Ponder", "True", "true or false"},
        {"SyzygyPath", "x\nquit", "line break"},
    };
    for (int i = 0; i < LENGTH(refused); i++)
        CHECK_THAT(!pool_set(pool, refused[i][0], refused[i][1], &err) && strstr(err.message, refused[i][2]),
                   "%s: %s", refused[i][0], err.message);
    CHECK(pool_set(pool, "skill level", "0", &err) && pool_set(pool, "Skill Level", "20", &err));
    struct search_result result;
    struct search_request search = {START_FEN, .depth = 2, .only_move = "h2h4"};
    CHECK(pool_search(pool, 0, &search, &result, &err) == SEARCH_OK);
    CHECK_TEXT(result.bestmove, "h2h4");
    pool_close(pool);
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    RUN(info_is_read_by_keyword);
    RUN(other_lines_are_ignored);
    RUN(pvs_count_only_within_the_node_limit);
    RUN(an_unfinished_iteration_is_ignored);
    RUN(a_slow_machine_gets_the_same_result);
    RUN(reads_and_writes_have_deadlines);
    RUN(a_dead_child_is_an_error);
    RUN(options_are_checked);
    return tests_status();
}
