/* move-times: writes the time spent on each move of PGN games. data/move_times.h has the rules. */
#include "base/parallel_map.h"
#include "data/move_times.h"

int main(int argc, char **argv)
{
    struct filter filter = {.unit = "games", .allows_cut_archives = true};
    struct move_times_settings settings = {.seed = DEFAULT_SEED};
    struct pgn_scan scan = {.jobs = processor_count()};
    const struct option options[] = {
        OPT_LONG("count", &settings.count, 0, OPTION_HUGE, "moves to sample; 0 writes all, in input order"),
        OPT_SEED(&settings.seed),
        OPT_STRING("assume-time-control", &settings.assumed_control, "T",
                   "time control (600+5, in seconds) for games without a usable tag"),
        OPT_PGN_SCAN(&scan),
        OPT_MANIFEST(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "move-times",
        .operands = "[PGN...]",
        .summary =
            "Write a record for each move of games with [%clk] comments, with the seconds that it took.\n"
            "A sample is in random order, and a smaller sample is a prefix of a larger one.",
        .example = "move-times --time-control 600+0 --min-elo 2000 games.pgn.zst | sf-voc | report",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    struct error err = {0};
    if (!pgn_filter_prepare(&scan.tag_filter, &err))
        usage_error("%s", err.message);
    if (settings.assumed_control && !is_clock(time_control_of(settings.assumed_control)))
        usage_error("--assume-time-control: '%s' is not a clock such as 600+5", settings.assumed_control);
    if (!settings.count)
        command_refuse(&command, "seed", "without --count");

    write_move_times(&filter, scan, &settings);
    return filter_end(&filter);
}
