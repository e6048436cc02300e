#include "base/memory.h"
#include "base/ordered.h"
#include "base/stage.h"
#include "chess/position.h"
#include "tree/growth.h"
#include "tree/tree_record.h"

struct grower {
    struct growth_settings settings;
    struct evaluator *evaluator;
    struct fingerprint id;
};

static bool grow(void *context, int worker, struct record **records, int count, struct error *err)
{
    const struct grower *grower = context;
    struct growth growth = {&grower->settings, grower->evaluator, .worker = worker};
    for (int i = 0; i < count && !err->failed; i++) {
        struct record *record = records[i];
        struct position position;
        if (!position_read(record, &position))
            continue;
        for (growth_begin(&growth, &position.board, NULL); growth_expand(&growth, &record->bad);)
            continue;
        if (growth.status == SEARCH_BAD_ENGINE)
            error_set(err, "%s", record->bad.message);
        if (growth.status == SEARCH_OK) {
            position_add_id(record, &position);
            emit_string(&record->added, "search_id", grower->id.hex);
            emit_long(&record->added, "max_expansions", grower->settings.expansions);
            tree_emit(&growth.tree, &record->added);
        }
    }
    growth_free(&growth);
    return !err->failed;
}

int main(int argc, char **argv)
{
    struct filter filter = {0};
    struct grower grower = {.settings = {GROWTH_DEFAULTS}};
    struct evaluator_settings *evaluator = &grower.settings.evaluator;
    long jobs = processor_count();
    const struct option options[] = {
        OPT_CHOICE("evaluator", &evaluator->kind, EVALUATOR_WORDS,
                   "the engine that gives priors and chances"),
        OPT_GROWTH(&grower.settings),
        OPT_STOCKFISH(&evaluator->stockfish),
        OPT_JOBS(&jobs, "engines to run at once"),
        OPT_JOURNAL(&filter),
        OPT_FILTER(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "tree-grow",
        .operands = "[FILE...]",
        .summary = "Grow a PUCT tree from each position, and add it with its snapshots and halt_rewards.",
        .example = "pgn-sample --count 300 --max-per-game 1 games.pgn | split | tree-grow > trees.jsonl",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);

    struct error err = {0};
    if (!(grower.evaluator = evaluator_open(evaluator, jobs, &err)))
        die("%s", err.message);
    struct str identity = {0};
    growth_identify(&grower.settings, grower.evaluator, &identity);
    grower.id = fingerprint_of(identity.data);
    stage_run(&filter, &(struct stage){jobs, 1, identity.data, &grower, grow});
    evaluator_emit_facts(grower.evaluator, &filter.facts);
    evaluator_close(grower.evaluator);
    str_free(&identity);
    return filter_end(&filter);
}
