/* Tests of the PGN reader. Each test turns the games of a file into one string, and compares that string. */
#include <sys/mman.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/memory.h"
#include "check.h"
#include "chess/notation.h"
#include "pgn/pgn_filter.h"

static char scratch[32]; /* the path of a file in memory */
static struct str description;

/* The counts and the final position of the file that was last read. */
static struct totals {
    int games, plies;
    struct fen last;
} totals;

typedef void describer(const struct pgn_game *game);

static void describe_moves(const struct pgn_game *game)
{
    for (const struct pgn_ply *ply = game->plies; ply < game->plies + game->length; ply++)
        str_printf(&description, "%s ", san_of(&ply->board, ply->move).text);
    str_puts(&description, game->result ? game->result : "*");
}

static void describe_error(const struct error *err, const char *path)
{
    str_puts(&description, err->message + strlen(path));
}

/* Returns each standard game's description or error, followed by a bar, and then any error of the file. */
static const char *read_file(const char *path, describer *describe)
{
    struct error err = {0}, broken;
    struct pgn_reader reader = {.input = input_open(path, &err)};
    REQUIRE(reader.input, err);
    struct pgn_game game = {0};
    str_clear(&description);
    totals = (struct totals){.last = {"-"}};
    for (struct pgn_text text; pgn_next(&reader, &text, &err);) {
        if (!pgn_is_standard(&text))
            continue;
        if (pgn_play(&text, &game, &broken)) {
            describe(&game);
            totals = (struct totals){totals.games + 1, totals.plies + game.length, fen_of(&game.board)};
        } else {
            describe_error(&broken, path);
        }
        str_putc(&description, '|');
    }
    if (err.failed)
        describe_error(&err, path);
    input_close(reader.input);
    pgn_reader_free(&reader);
    pgn_game_free(&game);
    return description.data;
}

static const char *read_text(const char *text, describer *describe)
{
    FILE *file = fopen(scratch, "w");
    if (!file || fputs(text, file) < 0 || fclose(file) != 0)
        die("%s: %m", scratch);
    return read_file(scratch, describe);
}

static const char *read_corpus(const char *folder, const char *name, describer *describe)
{
    char *path = xformat("%s/%s/%s", corpus_folder(), folder, name);
    read_file(path, describe);
    free(path);
    return description.data;
}

static void one_game_written_in_many_ways(void)
{
    static const char *const forms[] = {
        "[Event \"x\"]\n\n1. e4 e5 2. Nf3 1-0\n",
        "\xEF\xBB\xBF[Event \"x\"]\r\n\r\n[Site \"y\"]\r\n\r\n1.e4 e5\r\n2.Nf3\r\n\r\n1-0",
        "[Event \"x\"]\r\r1. e4 ; e6\r1... e5 2. Nf3 1-0\r",
        "[Event \"x\"][Result \"1-0\"]1.e4 1...e5 2.Nf3",
        "[ Event \"a \\\"b\\\"] c\" ] [Site \"C:\\\"]\n[White \"The \"Turk\"\"] e4 e5 Nf3 1-0",
        "% an escape line\n{first} 1. e4!? $1 {a ) [Event \"y\"] 0-1} e5$2 +/- 2. Nf3 ± 1-0 {last}",
        "1. e4 (1. d4 {)} d5 (1... f5 0-1) 2. -- *) 1… e5 2.\u00A0Nf3\u00A01-0",
        "1. e2-e4, e7e5 2. Ng1f3 1-0\n\n\x1A",
    };
    for (int i = 0; i < LENGTH(forms); i++)
        CHECK_TEXT(read_text(forms[i], describe_moves), "e4 e5 Nf3 1-0|");
}

static void where_games_end(void)
{
    CHECK_TEXT(read_text("", describe_moves), "");
    CHECK_TEXT(read_text(" \n\n", describe_moves), "");
    CHECK_TEXT(read_text("e4 1/2-1/2[Event \"b\"] d4 ½-½ c4 0-1 f4 *", describe_moves),
               "e4 1/2-1/2|d4 1/2-1/2|c4 0-1|f4 *|");
    CHECK_TEXT(read_text("[Event \"a\"]\n[Event \"b\"] e4\n\xEF\xBB\xBF[Event \"c\"] d4", describe_moves),
               "*|e4 *|d4 *|");
    CHECK_TEXT(read_text("[FEN \"4k2r/8/8/8/8/8/8/R3K3 b Qk - 0 9\"] 9... 0-0 10. 0-0-0 Z0 11. 0000 0-1",
                         describe_moves),
               "O-O O-O-O -- -- 0-1|");
}

static void a_broken_game_names_its_line_and_the_next_is_read(void)
{
    static const char *const cases[][2] = {
        {"1. e4 e5\n2. Ke3 1-0", ":3: move 2: 'Ke3' is illegal"},
        {"1. e4 resigns 1-0", ":2: move 1: 'resigns' is not a move"},
        {"1. e4 f5 2. Qh5+ -- 1-0", ":2: move 2: a null move in check"},
        {"\n1. e4 {oops\n1-0", ":3: a comment has no closing }"},
        {"1. e4 (1. d4\n1-0", ":2: a variation has no closing )"},
        {"1. e4 ) 1-0", ":2: a ) closes no variation"},
        {"[Site here]\n[Date \"?\"]\n1. e4 1-0", ":2: a tag is not of the form [Name \"value\"]"},
        {"[FEN \"8/8/8/8/8/8/8/8 w - -\"] *", ":1: bad FEN tag: White has no king"},
    };
    for (int i = 0; i < LENGTH(cases); i++) {
        char *text = xformat("[Event \"a\"]\n%s\n\n[Event \"b\"]\n1. d4 0-1\n", cases[i][0]);
        char *expected = xformat("%s|d4 0-1|", cases[i][1]);
        CHECK_TEXT(read_text(text, describe_moves), expected);
        free(text);
        free(expected);
    }
}

static void a_comment_of_any_length_ends_at_its_brace_or_the_next_game(void)
{
    for (int length = 0; length < 600; length++) {
        char *text =
            xformat("1. e4 {%*s\n[Event \"a\"]} e5 {%*s} *\n1. c4 {%*s\n\n[Event \"b\"]\n1. d4 {} 0-1\n",
                    length, "", length, "", length, "");
        CHECK_TEXT(read_text(text, describe_moves), "e4 e5 *|:3: a comment has no closing }|d4 0-1|");
        free(text);
    }
}

static void repeat(struct str *text, const char *piece, int times)
{
    while (times--)
        str_puts(text, piece);
}

static void a_game_may_be_split_between_reads_anywhere(void)
{
    const char *games = "[Event \"a\"]\n1. e4 {x} (1. d4) e5 1/2-1/2\n\n[Event \"b\"]\n1. d4 ½-½ c4 1-0 "
                        "♘g1–f3 1/2–1/2 e3 0–1";
    struct str text = {0};
    for (size_t before = 0; before <= strlen(games); before++) {
        str_clear(&text);
        str_printf(&text, "%*s%s", (int)((1 << 17) - before), "", games); /* 1 << 17 is one read */
        CHECK_TEXT(read_text(text.data, describe_moves),
                   "e4 e5 1/2-1/2|d4 1/2-1/2|c4 1-0|Nf3 1/2-1/2|e3 0-1|");
    }
    str_free(&text);
}

static void a_tag_waits_for_the_rest_of_its_line(void)
{
    struct str text = {0};
    const char *first = "[Event \"a\\\"] * and more";
    str_printf(&text, "%*s\"]\ne4 1-0", 1 << 17, first); /* 1 << 17 is one read */
    CHECK_TEXT(read_text(text.data, describe_moves), "e4 1-0|");
    str_free(&text);
}

static void a_game_has_limits(void)
{
    struct str text = {0};
    repeat(&text, "Nf3 Nf6 Ng1 Ng8 ", GAME_MAX_PLIES / 4);
    read_text(text.data, describe_moves);
    CHECK(totals.plies == GAME_MAX_PLIES);
    str_puts(&text, "e4");
    CHECK_TEXT(read_text(text.data, describe_moves), ":1: more than 20000 plies|");

    str_clear(&text);
    str_puts(&text, "e4");
    repeat(&text, "$1",
           PGN_MAX_BYTES / 2 - 3); /* no space: a word must not be scanned again for each token */
    str_puts(&text, "$1-*");
    CHECK_TEXT(read_text(text.data, describe_moves), "e4 *|");
    text.data[text.length - 1] = ' ';
    str_puts(&text, "*");
    CHECK_TEXT(read_text(text.data, describe_moves), ":1: no game ends within 4 MiB; is this PGN?");
    str_free(&text);
}

static void damaged_text_does_not_affect_the_next_game(void)
{
    static const char alphabet[] = "[]{}()\";%$*-/01.\\ \ne4N\xC2\xE2";
    struct rng rng = {3};
    for (int i = 0; i < 3000; i++) {
        char text[] = "[Event \"a\"]\n[Site \"b\"]\n\n1. e4 { [%eval 0.2] } (1. d4 $1) e5 2. Nf3 1/2-1/2"
                      "\n\n[Event \"c\"]\n\n1. h4 h5 0-1\n";
        size_t first = strstr(text, "\n\n[Event") - text;
        for (int edits = 1 + i % 4; edits; edits--)
            text[rng_below(&rng, first)] = alphabet[rng_below(&rng, sizeof alphabet - 1)];
        CHECK_THAT(strstr(read_text(text, describe_moves), "h4 h5 0-1|"), "%s\ngave %s", text,
                   description.data);
    }
}

static void describe_evals(const struct pgn_game *game)
{
    for (int ply = 0, centipawns; ply < game->length; ply++)
        if (pgn_white_eval(game, ply, &centipawns))
            str_printf(&description, "%d ", centipawns);
        else
            str_puts(&description, "none ");
}

static void describe_clocks(const struct pgn_game *game)
{
    double seconds;
    for (int ply = 0; ply < game->length; ply++)
        if (pgn_clock(game, ply, &seconds))
            str_printf(&description, "%g ", seconds);
        else
            str_puts(&description, "none ");
}

static void commands_in_comments(void)
{
    const char *text = "e4 {[%eval 0.29] [%clk 1:02:03]} e5 {Hm.} {[%clk\n0:00:09.5] [%eval -1.1,22]} "
                       "Nf3 (f4 {[%eval 9] [%clk 0:00:01]}) Nc6 {[%eval #3]} Bb5 {[%eval #-2]} "
                       "a6 {[%evalx 1] [%clk soon]} Ba4 {[%eval nan]} *";
    CHECK_TEXT(read_text(text, describe_evals), "29 -110 none 99997 -99998 none none |");
    CHECK_TEXT(read_text(text, describe_clocks), "3723 9.5 none none none none none |");
}

static void describe_tags(const struct pgn_game *game)
{
    const struct pgn_text *text = game->text;
    str_printf(&description, "%s,%d,%d", pgn_tag(text, TAG_EVENT).text, pgn_rating(text, WHITE),
               pgn_rating(text, BLACK));
}

static void tag_values(void)
{
    CHECK_TEXT(
        read_text("[EventDate \"x\"][Event \" a \\\"b\\\" \\\\ \"][WhiteElo \"1500?\"][BlackElo \"-\"]*"
                  "[Event \"?\"][WhiteElo \"2e3\"][BlackElo \" 2001\"]*",
                  describe_tags),
        "a \"b\" \\,1500,0|,0,2001|");
}

static void speeds(void)
{
    static const struct {
        const char *text;
        enum speed speed;
    } cases[] = {
        {"29+0", ULTRABULLET}, {"30", BULLET},
        {"0+1", BULLET},       {"179+0", BULLET},
        {"60+3", BLITZ},       {"479+0", BLITZ},
        {"480+0", RAPID},      {"1499+0", RAPID},
        {"1500+0", CLASSICAL}, {"40/7200:3600", CLASSICAL},
        {"-", CORRESPONDENCE}, {"1/259200", CORRESPONDENCE},
        {"", NO_SPEED},        {"90 min", NO_SPEED},
        {"60+", NO_SPEED},     {"0/60", NO_SPEED},
    };
    for (int i = 0; i < LENGTH(cases); i++)
        CHECK_THAT(time_control_of(cases[i].text).speed == cases[i].speed, "'%s'", cases[i].text);
}

static void check_corpus_file(char *row)
{
    const char *name = strsep(&row, "\t");
    long games = strtol(strsep(&row, "\t"), NULL, 10), plies = strtol(strsep(&row, "\t"), NULL, 10);
    const char *last = strsep(&row, "\t"),
               *errors = strchr(read_corpus("pgn-wild", name, describe_moves), ':');
    CHECK_THAT(!errors, "%s%.100s", name, errors);
    CHECK_THAT(totals.games == games && totals.plies == plies, "%s: %d games, %d plies", name, totals.games,
               totals.plies);
    CHECK_TEXT(totals.last.text, last);
}

static void corpus_files_from_other_programs(void)
{
    if (!corpus_folder())
        return;
    char *path = xformat("%s/pgn-wild/expected.tsv", corpus_folder());
    struct error err = {0};
    struct str table = {0};
    REQUIRE(file_read_text(path, &table, &err), err);
    int files = 0;
    for (char *rest = strchr(table.data, '\n'), *row; (row = strtok_r(rest, "\n", &rest)); files++)
        check_corpus_file(row);
    CHECK(files == 25);
    str_free(&table);
    free(path);
}

static void corpus_pitfalls(void)
{
    if (!corpus_folder())
        return;
    CHECK_TEXT(read_corpus("cases", "wrapped-comment.pgn", describe_moves), "c4 e5 g3 Nf6 Bg2 d5 0-1|");
    CHECK_TEXT(read_corpus("cases", "wrapped-comment.pgn", describe_clocks), "300 298 295 none 281 290 |");
    CHECK_TEXT(read_corpus("cases", "pinned-disambiguation.pgn", describe_moves),
               "d4 e6 c4 Bb4+ Nc3 d5 e3 Nf6 Ne2 O-O *|d4 e6 c4 Bb4+ Nc3 d5 e3 Nf6 Ne2 O-O *|");
    CHECK_TEXT(read_corpus("cases", "glued-games.pgn", describe_moves),
               "Nf3 Nf6 g3 g6 1/2-1/2|f4 e6 g4 Qh4# 0-1|b3 d5 Bb2 1-0|");
    CHECK_TEXT(read_corpus("cases", "glued-games.pgn", describe_tags), "First,0,0|Second,0,0|Third,0,0|");
}

int main(void)
{
    snprintf(scratch, sizeof scratch, "/proc/self/fd/%d", memfd_create("pgn", 0));
    RUN(one_game_written_in_many_ways);
    RUN(where_games_end);
    RUN(a_broken_game_names_its_line_and_the_next_is_read);
    RUN(a_game_may_be_split_between_reads_anywhere);
    RUN(a_tag_waits_for_the_rest_of_its_line);
    RUN(a_game_has_limits);
    RUN(damaged_text_does_not_affect_the_next_game);
    RUN(commands_in_comments);
    RUN(tag_values);
    RUN(speeds);
    RUN(corpus_files_from_other_programs);
    RUN(corpus_pitfalls);
    str_free(&description);
    RUN(a_comment_of_any_length_ends_at_its_brace_or_the_next_game);
    return tests_status();
}
