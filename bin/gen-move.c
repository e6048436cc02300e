#include "base/memory.h"
#include "base/ordered.h"
#include "base/stage.h"
#include "chess/position.h"
#include "model/source.h"
#include "player/attempt.h"
#include "player/spec.h"
#include "text/prompt.h"

struct table {
    struct player *player;
    struct request *requests; /* one for each record of a batch */
};

static bool play(void *context, int worker, struct record **records, int count, struct error *err)
{
    (void)worker;
    struct table *table = context;
    for (int i = 0; i < count; i++) {
        struct position position;
        if (!position_read(records[i], &position))
            continue;
        position_add_id(records[i], &position);
        table->requests[i].board = position.board;
        player_submit(table->player, &table->requests[i]);
    }
    for (struct request *request; (request = player_collect(table->player));) {
        struct record *record = records[request - table->requests];
        if (request->reply.status == REPLY_FAILED)
            return fail(err, "%s", request->reply.error.message);
        if (request->reply.status == REPLY_REFUSED)
            error_set(&record->bad, "%s", request->reply.error.message);
        else
            attempt_emit(table->player, request, &record->added);
    }
    return true;
}

static void choose_player(const char *spec, struct player_settings *settings)
{
    bool names_model = settings->model.model || settings->model.adapter;
    if (!spec && !names_model)
        usage_error("who is to move? Give --model, --adapter or --player");
    struct error err = {0};
    if (!player_spec_read(spec ? spec : "model", settings, &err))
        usage_error("%s", err.message);
    if (settings->kind != PLAYER_MODEL && (names_model || settings->model.scores))
        usage_error("--model, --adapter and --scores are for models, and the player is '%s'", spec);
}

static void run(struct filter *filter, struct player *player, int batch_size, bool scores)
{
    struct str settings = {0};
    emit_open(&settings, NULL, '{');
    emit_string(&settings, "player", player->name);
    emit_string(&settings, "player_id", player->id.hex);
    emit_bool(&settings, "scores", scores);
    emit_close(&settings, '}');
    struct table table = {player, xcalloc(batch_size, sizeof *table.requests)};
    stage_run(filter, &(struct stage){1, batch_size, settings.data, &table, play});
    for (int i = 0; i < batch_size; i++)
        request_free(&table.requests[i]);
    free(table.requests);
    str_free(&settings);
}

int main(int argc, char **argv)
{
    struct filter filter = {0};
    struct player_settings settings = {DEFAULT_SEED, processor_count(), .model = {MODEL_DEFAULTS}};
    struct model_settings *model = &settings.model;
    const char *spec = NULL;
    long batch_size = 8;
    const struct option options[] = {
        OPT_STRING("player", &spec, "SPEC",
                   "random, material, stockfish[:elo=N] or model:NAME[,adapter=DIR]"),
        OPT_MODEL(&model->model),
        OPT_STRING("adapter", &model->adapter, "DIR", "a LoRA adapter; alone, it names its own base model"),
        OPT_REVISION(&model->revision),
        OPT_CHOICE("selection", &model->selection, SELECTION_WORDS,
                   "let the model write (the default), or take its likeliest legal move"),
        OPT_FLAG("scores", &model->scores, "add the prompt and the log-probability of every legal move"),
        OPT_LONG("max-new-tokens", &model->max_new_tokens, 1, 4096, "the most that the model may write"),
        OPT_PROMPT(&model->prompt),
        OPT_CHOICE("device", &model->device, "cpu|cuda", "where the model runs"),
        OPT_CHOICE("precision", &model->precision, "fp32|bf16", "of the arithmetic (default: the faster)"),
        OPT_CHOICE("loss", &model->loss, "chunked|dense", "score the vocabulary in blocks, or all at once"),
        OPT_SIZE("memory-limit", &model->memory_limit, "the most memory to plan for, such as 4G"),
        OPT_LONG("batch-size", &batch_size, 1, 4096, "positions that the player gets at once"),
        OPT_JOBS(&settings.jobs, "threads for a model, engines for Stockfish"),
        OPT_SEED(&settings.seed),
        OPT_STOCKFISH(&settings.stockfish),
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
    choose_player(spec, &settings);

    struct error err = {0};
    struct player *player = player_open(&settings, &err);
    if (!player)
        die("%s", err.message);
    run(&filter, player, MAX(batch_size, player->parallel), model->scores);
    player_emit_facts(player, &filter.facts);
    player_close(player);
    free(settings.words);
    return filter_end(&filter);
}
