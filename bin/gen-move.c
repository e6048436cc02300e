#include "base/memory.h"
#include "base/parallel_map.h"
#include "players/move_filter.h"
#include "players/spec.h"

int main(int argc, char **argv)
{
    struct filter filter = {0};
    struct budget purse = BUDGET_INIT(&filter);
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
    move_filter_run(&filter, player, MAX(batch_size, player->parallel), model->scores);
    player_emit_facts(player, &filter.facts);
    player_close(player);
    player_settings_free(&settings);
    budget_report(&purse);
    return filter_end(&filter);
}
