#include "base/parallel_map.h"
#include "engine/voc_filter.h"

int main(int argc, char **argv)
{
    struct filter filter = {0};
    struct stockfish_settings stockfish = {0};
    struct voc_filter survey = {.minimum_ply = 15, .maximum_ply = 75, .minimum_opponent_clock = 60};
    long depth = 5, jobs = processor_count();
    const struct option options[] = {
        OPT_LONG("depth", &depth, 1, 100, "of the search that is set against depth 1"),
        OPT_LONG("minimum-ply", &survey.minimum_ply, 0, OPTION_HUGE, "measure no position before this ply"),
        OPT_LONG("maximum-ply", &survey.maximum_ply, 0, OPTION_HUGE, "measure no position after this ply"),
        OPT_DOUBLE("minimum-opponent-clock", &survey.minimum_opponent_clock, 0, 1e9,
                   "measure no position with an opponent_clock below X seconds"),
        OPT_JOBS(&jobs, "engines to run at once"),
        OPT_STOCKFISH(&stockfish),
        OPT_JOURNAL(&filter),
        OPT_FILTER(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "sf-voc",
        .operands = "[FILE...]",
        .summary =
            "Add each position's value of computation and top-two gap, and the quality of the move played.",
        .example = "move-times --count 10000 games.pgn.zst | sf-voc | report",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    if (survey.minimum_ply > survey.maximum_ply)
        usage_error("--minimum-ply is above --maximum-ply");

    struct error err = {0};
    if (!voc_open(&survey.meter, &stockfish, jobs, depth, &err))
        die("%s", err.message);
    voc_filter_run(&survey, &filter, jobs);
    pool_close(survey.meter.pool);
    return filter_end(&filter);
}
