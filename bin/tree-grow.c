#include "base/journal.h"
#include "base/memory.h"
#include "base/ordered.h"
#include "chess/position.h"
#include "engine/each.h"
#include "tree/growth.h"
#include "tree/tree_record.h"

struct grower {
    struct growth_settings settings;
    struct evaluator *evaluator;
    struct fingerprint id;
};

static enum search_status grow(void *context, int worker, struct record *record)
{
    const struct grower *grower = context;
    struct position position;
    if (!position_read(record, &position))
        return SEARCH_BAD_POSITION;
    struct growth growth = {&grower->settings, grower->evaluator, .worker = worker};
    for (growth_begin(&growth, &position.board, NULL); growth_expand(&growth, &record->bad);)
        continue;
    enum search_status status = growth.status;
    if (status == SEARCH_OK) {
        position_add_id(record, &position);
        emit_string(&record->added, "search_id", grower->id.hex);
        emit_long(&record->added, "max_expansions", grower->settings.expansions);
        tree_emit(&growth.tree, &record->added);
    }
    growth_free(&growth);
    return status;
}

/* A journal that was begun with --unvisited zero goes on with it, so that all its trees are alike. */
static void follow_journal(struct growth_settings *settings, const char *path)
{
    struct json_doc doc = {0};
    if (json_equals(json_get(journal_peek_settings(path, &doc), "unvisited"), "zero")) {
        note("%s was begun with --unvisited zero, and goes on with that", path);
        settings->unvisited = UNVISITED_ZERO;
    }
    json_free(&doc);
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
    if (evaluator->kind == EVALUATOR_LC0)
        command_refuse(&command, "stockfish", "with --evaluator lc0; --lc0 names that engine");
    if (filter.journal_path && command_source(&command, "unvisited") == FROM_DEFAULT)
        follow_journal(&grower.settings, filter.journal_path);

    struct error err = {0};
    if (!(grower.evaluator = evaluator_open(evaluator, jobs, &err)))
        die("%s", err.message);
    struct str identity = {0};
    growth_identify(&grower.settings, grower.evaluator, &identity);
    grower.id = fingerprint_of(identity.data);
    search_each(&filter, jobs, identity.data, grow, &grower);
    evaluator_emit_facts(grower.evaluator, &filter.facts);
    evaluator_close(grower.evaluator);
    str_free(&identity);
    return filter_end(&filter);
}
