/* sf-voc: measures how much a deeper search improves the move in each position. See engine/voc.h. */
#include "base/parallel_map.h"
#include "engine/voc_filter.h"

int main(int argc, char **argv)
{
    struct filter filter = {0};
    struct stockfish_settings stockfish = {0};
    struct voc_filter voc_filter = {.minimum_ply = 15, .maximum_ply = 75, .minimum_opponent_clock = 60};
    long depth = 5, jobs = processor_count();
    const struct option options[] = {
        OPT_LONG("depth", &depth, 1, 100, "depth of the deep search; Russek et al. used 15"),
        OPT_LONG("minimum-ply", &voc_filter.minimum_ply, 0, OPTION_HUGE,
                 "measure no position before this ply"),
        OPT_LONG("maximum-ply", &voc_filter.maximum_ply, 0, OPTION_HUGE,
                 "measure no position after this ply"),
        OPT_DOUBLE("minimum-opponent-clock", &voc_filter.minimum_opponent_clock, 0, 1e9,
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
            "Add each position's value of computation: what a deep search gains over a search to depth 1.\n"
            "Also add the gap between the two best moves, and the quality of the move played.",
        .example = "move-times --count 10000 games.pgn.zst | sf-voc | report",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    if (voc_filter.minimum_ply > voc_filter.maximum_ply)
        usage_error("--minimum-ply is above --maximum-ply");

    struct error err = {0};
    if (!voc_open(&voc_filter.engine, &stockfish, jobs, depth, &err))
        die("%s", err.message);
    voc_filter_run(&voc_filter, &filter, jobs);
    pool_close(voc_filter.engine.pool);
    return filter_end(&filter);
}
