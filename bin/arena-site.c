#include "base/parallel_map.h"
#include "site/site.h"

int main(int argc, char **argv)
{
    struct filter filter = {.unit = "games", .growing = true};
    struct site_settings s = {.title = "Chess arena",
                              .leaderboard = {SYSTEM_MLE, .min_games = 5},
                              .analyst = {.nodes = 20000, .jobs = processor_count()}};
    const struct option options[] = {
        OPT_STRING("out", &s.out, "DIR", "where the site goes"),
        OPT_STRING("title", &s.title, "TEXT", "on every page"),
        OPT_LEADERBOARD(&s.leaderboard),
        OPT_LONG("nodes", &s.analyst.nodes, 0, OPTION_HUGE,
                 "of Stockfish at each position; 0 for no evaluations"),
        OPT_JOBS(&s.analyst.jobs, "engines to run at once"),
        OPT_OUTPUT("cache", &s.analyst.cache, "keep the evaluations in this SQLite file, for the next build"),
        OPT_STOCKFISH(&s.analyst.stockfish),
        OPT_FILTER(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "arena-site",
        .operands = "--out DIR [FILE...]",
        .summary = "Make a static web site of games: a leaderboard, a viewer, charts and JSON files.",
        .example = "arena-site --out site games.jsonl",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    struct error err = {0};
    if (!s.out || !*s.out)
        usage_error("where to? Give --out DIR");
    if (!site_build(&s, &filter, &err))
        die("%s", err.message);
    note("the site is at %s/index.html", s.out);
    return filter_end(&filter);
}
