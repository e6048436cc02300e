#include "base/parallel_map.h"
#include "data/sample.h"

int main(int argc, char **argv)
{
    struct filter filter = {.unit = "games", .reads_dumps = true};
    struct sample_settings plan = {.count = 1000, .minimum_ply = 8, .max_per_game = 4, .seed = DEFAULT_SEED};
    struct pgn_scan scan = {.jobs = processor_count()};
    bool all = false;
    const struct option options[] = {
        OPT_LONG("count", &plan.count, 1, OPTION_HUGE, "positions to draw, a third from each phase"),
        OPT_LONG("minimum-ply", &plan.minimum_ply, 0, OPTION_HUGE, "draw no position before this ply"),
        OPT_LONG("max-per-game", &plan.max_per_game, 1, OPTION_HUGE, "draw at most N positions from a game"),
        OPT_SEED(&plan.seed),
        OPT_FLAG("all", &all, "instead of drawing, write every position in which a move was played"),
        OPT_FLAG("history", &plan.history, "add the last eight plies, for a prompt with {history}"),
        OPT_PGN_SCAN(&scan),
        OPT_MANIFEST(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "pgn-sample",
        .operands = "[PGN...]",
        .summary = "Draw positions from games in PGN, plain or zstd, and write a record for each.",
        .example = "pgn-sample --count 1200 --min-elo 2000 --no-bots games.pgn.zst > positions.jsonl",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    struct error err = {0};
    if (!pgn_filter_prepare(&scan.choice, &err))
        usage_error("%s", err.message);
    if (all)
        command_refuse(&command,
                       plan.minimum_ply ? "count|max-per-game|seed|minimum-ply" : "count|max-per-game|seed",
                       "with --all, which writes every position");

    if (all)
        write_all_positions(&filter, scan, plan.history);
    else
        write_sample(&filter, scan, &plan);
    return filter_end(&filter);
}
