#include "tree/grow_filter.h"

#include "chess/position.h"
#include "engine/search_stage.h"
#include "stream/journal.h"
#include "tree/tree_record.h"

struct grower {
    struct mcts_settings settings;
    struct evaluator *evaluator;
    struct fingerprint id;
};

static enum search_status grow(void *context, int worker, struct record *record)
{
    const struct grower *grower = context;
    struct position position;
    if (!position_read(record, &position))
        return SEARCH_BAD_POSITION;
    struct mcts mcts = {&grower->settings, grower->evaluator, .worker = worker};
    for (mcts_begin(&mcts, &position.board, NULL); mcts_expand(&mcts, &record->bad);)
        continue;
    enum search_status status = mcts.status;
    if (status == SEARCH_OK) {
        position_add_id(record, &position);
        emit_string(&record->added, "search_id", grower->id.hex);
        emit_long(&record->added, "max_expansions", grower->settings.expansions);
        tree_emit(&mcts.tree, &record->added);
    }
    mcts_free(&mcts);
    return status;
}

void grow_filter_follow_journal(struct mcts_settings *settings, const char *path)
{
    struct json_doc doc = {0};
    if (json_equals(json_get(journal_peek_settings(path, &doc), "unvisited"), "zero")) {
        note("%s was started with --unvisited zero, so this run uses that setting too", path);
        settings->unvisited = UNVISITED_ZERO;
    }
    json_free(&doc);
}

void grow_filter_run(struct filter *filter, const struct mcts_settings *settings, int jobs)
{
    struct grower grower = {.settings = *settings};
    struct error err = {0};
    if (!(grower.evaluator = evaluator_open(&grower.settings.evaluator, jobs, &err)))
        die("%s", err.message);
    struct str identity = {0};
    mcts_identify(&grower.settings, grower.evaluator, &identity);
    grower.id = fingerprint_of(identity.data);
    search_stage_run(filter, jobs, identity.data, grow, &grower);
    evaluator_emit_facts(grower.evaluator, &filter->facts);
    evaluator_close(grower.evaluator);
    str_free(&identity);
}
