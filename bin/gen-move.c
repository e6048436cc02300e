#include "base/memory.h"
#include "base/ordered.h"
#include "base/stage.h"
#include "chess/position.h"
#include "player/attempt.h"
#include "player/spec.h"

struct table {
    struct player *player;
    struct request *requests; /* one for each record of a batch */
    bool journalled;
    int next; /* the first of them that is not yet submitted */
};

/* Submits the next record that has a position, if any has. */
static void ask_next(struct table *table, struct record **records, int count)
{
    struct position position;
    while (table->next < count && !position_read(records[table->next], &position))
        table->next++;
    if (table->next == count)
        return;
    struct record *record = records[table->next];
    struct request *request = &table->requests[table->next++];
    position_add_id(record, &position);
    request->board = position.board;
    request->recent = recent_read(record_get(record, "history"));
    player_submit(table->player, request);
}

/* A player with threads gets no more than it can work on, so that after a failure nothing new is begun. What
 * a service has begun is paid for, and is awaited if a journal can keep it. */
static bool play(void *context, int worker, struct record **records, int count, struct error *err)
{
    (void)worker;
    struct table *table = context;
    table->next = 0;
    for (int i = 0; i < (table->player->threaded ? table->player->parallel : count); i++)
        ask_next(table, records, count);
    for (struct request *request; (request = player_collect(table->player));) {
        struct record *record = records[request - table->requests];
        if (request->reply.status == REPLY_FAILED) {
            if ((record->stuck = !err->failed))
                error_set(err, "%s", request->reply.error.message);
            if (!request->reply.bill.remote || !table->journalled)
                break;
        } else if (request->reply.status == REPLY_REFUSED) {
            error_set(&record->bad, "%s", request->reply.error.message);
        } else {
            answerer_emit(table->player, &record->added);
            attempt_emit(request, &record->added);
            record->salvaged = request->reply.bill.remote;
        }
        if (!err->failed)
            ask_next(table, records, count);
    }
    return !err->failed;
}

static void run(struct filter *filter, struct player *player, int batch_size, bool scores)
{
    struct str settings = {0};
    emit_open(&settings, NULL, '{');
    emit_string(&settings, "player", player->name);
    emit_string(&settings, "player_id", player->id.hex);
    emit_bool(&settings, "scores", scores);
    emit_close(&settings, '}');
    struct table table = {player, xcalloc(batch_size, sizeof *table.requests), filter->journal_path, 0};
    stage_run(filter, &(struct stage){1, batch_size, settings.data, &table, play});
    for (int i = 0; i < batch_size; i++)
        request_free(&table.requests[i]);
    free(table.requests);
    str_free(&settings);
}

int main(int argc, char **argv)
{
    struct filter filter = {0};
    struct purse purse = PURSE(&filter);
    struct player_settings settings = {DEFAULT_SEED, processor_count(), .model = {MODEL_DEFAULTS}, &purse};
    struct model_settings *model = &settings.model;
    const char *spec = NULL;
    long batch_size = 8;
    const struct option options[] = {
        OPT_STRING(
            "player", &spec, "SPEC",
            "random, material, stockfish[:elo=N], uci:PATH, model:NAME[,adapter=DIR], api:MODEL or search:EVALUATOR"),
        OPT_MODEL_PLAYER(model),
        OPT_CHOICE("selection", &model->selection, "greedy|legal-rerank",
                   "let the model write (the default), or take its likeliest legal move"),
        OPT_SAMPLING(model),
        OPT_EXTRACTION(model),
        OPT_FLAG("scores", &model->scores, "add the prompt and the log-probability of every legal move"),
        OPT_CHOICE("loss", &model->loss, "chunked|dense", "score the vocabulary in blocks, or all at once"),
        OPT_LONG("batch-size", &batch_size, 1, 4096, "positions that the player gets at once"),
        OPT_JOBS(&settings.jobs, "threads for a model, engines for Stockfish"),
        OPT_SEED(&settings.seed),
        OPT_STOCKFISH(&settings.stockfish),
        OPT_BUDGET(&purse),
        OPT_JOURNAL(&filter),
        OPT_FILTER(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "gen-move",
        .operands = "[FILE...]",
        .summary = "Ask a player for a move in each position, and add its answer.",
        .example = "gen-move --adapter run/final --selection legal-rerank data.jsonl | score-sf | report",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    struct error err = {0};
    if (!player_choose(spec, &settings, &err))
        usage_error("%s", err.message);
    if (settings.kind == PLAYER_HUMAN || model->selection > SELECTION_LEGAL_RERANK || model->context > 0)
        usage_error("a human, retries and a context are for whole games: see elo-play");
    player_refuse_options(&command, &settings);

    struct player *player = player_open(&settings, &err);
    if (!player)
        die("%s", err.message);
    run(&filter, player, MAX(batch_size, player->parallel), model->scores);
    player_emit_facts(player, &filter.facts);
    player_close(player);
    player_settings_free(&settings);
    purse_report(&purse);
    return filter_end(&filter);
}
