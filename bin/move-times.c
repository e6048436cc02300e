#include "base/parallel_map.h"
#include "data/move_times.h"

int main(int argc, char **argv)
{
    struct filter filter = {.unit = "games", .reads_dumps = true};
    struct move_times_settings plan = {.seed = DEFAULT_SEED};
    struct pgn_scan scan = {.jobs = processor_count()};
    const struct option options[] = {
        OPT_LONG("count", &plan.count, 0, OPTION_HUGE, "moves to draw, in random order; 0 for all, in order"),
        OPT_SEED(&plan.seed),
        OPT_STRING("assume-time-control", &plan.assumed_control, "T",
                   "the clock (600+5, in seconds) of games whose tag gives none"),
        OPT_PGN_SCAN(&scan),
        OPT_MANIFEST(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "move-times",
        .operands = "[PGN...]",
        .summary =
            "Write a record for each move of games with [%clk] comments, with the seconds that it took.",
        .example = "move-times --time-control 600+0 --min-elo 2000 games.pgn.zst | sf-voc | report",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    struct error err = {0};
    if (!pgn_filter_prepare(&scan.choice, &err))
        usage_error("%s", err.message);
    if (plan.assumed_control && !is_clock(time_control_of(plan.assumed_control)))
        usage_error("--assume-time-control: '%s' is not a clock such as 600+5", plan.assumed_control);
    if (!plan.count)
        command_refuse(&command, "seed", "without --count");

    write_move_times(&filter, scan, &plan);
    return filter_end(&filter);
}
