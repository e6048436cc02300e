/* tree-grow: runs MCTS from each position and adds the search tree to the record. See tree/mcts.h. */
#include "base/parallel_map.h"
#include "tree/grow_filter.h"

int main(int argc, char **argv)
{
    struct filter filter = {0};
    struct mcts_settings settings = {MCTS_DEFAULTS};
    struct evaluator_settings *evaluator = &settings.evaluator;
    long jobs = processor_count();
    const struct option options[] = {
        OPT_CHOICE("evaluator", &evaluator->kind, EVALUATOR_WORDS,
                   "the engine or board model that evaluates moves"),
        OPT_MCTS(&settings),
        OPT_STOCKFISH(&evaluator->stockfish),
        OPT_JOBS(&jobs, "trees to grow at once"),
        OPT_JOURNAL(&filter),
        OPT_FILTER(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "tree-grow",
        .operands = "[FILE...]",
        .summary = "Run MCTS from each position, and add the search tree, its snapshots and halt_rewards.",
        .example = "pgn-sample --count 300 --max-per-game 1 games.pgn | split | tree-grow > trees.jsonl",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    if (evaluator->kind == EVALUATOR_LC0)
        command_refuse(&command, "stockfish", "with --evaluator lc0; --lc0 names that engine");
    if (evaluator->kind == EVALUATOR_MODEL)
        command_refuse(&command, "stockfish|engine-timeout|children", "with --evaluator model");
    if (filter.journal_path && command_source(&command, "unvisited") == FROM_DEFAULT)
        grow_filter_follow_journal(&settings, filter.journal_path);
    grow_filter_run(&filter, &settings, jobs);
    return filter_end(&filter);
}
