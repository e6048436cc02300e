/* eval-read: converts Lichess's evaluation dump to labelled positions. data/evals.h has the rules. */
#include "base/parallel_map.h"
#include "chess/board.h"
#include "data/evals.h"

int main(int argc, char **argv)
{
    struct filter filter = {.unit = "positions", .allows_cut_archives = true};
    struct evals_settings settings = {.multipv = 3, .jobs = processor_count()};
    const struct option options[] = {
        OPT_LONG("multipv", &settings.multipv, 1, MAX_MOVES,
                 "keep at most N moves, from the deepest search that has N"),
        OPT_LONG("minimum-depth", &settings.minimum_depth, 0, 1000, "ignore searches below this depth"),
        OPT_JOBS(&settings.jobs, "number of threads, which does not affect the output"),
        OPT_FILTER(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "eval-read",
        .operands = "[FILE...]",
        .summary = "Read Lichess's evaluation dump, and write each position with its teacher_moves.",
        .example = "eval-read --limit 1000000 lichess_db_eval.jsonl.zst | split > data.jsonl",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    write_evals(&filter, &settings);
    return filter_end(&filter);
}
