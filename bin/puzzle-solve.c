#include "base/memory.h"
#include "base/parallel_map.h"
#include "players/spec.h"
#include "puzzle/solver.h"
#include "stream/stage.h"

enum { PROMPTED_TOKENS = 20 };
static const double RETRY_TEMPERATURE = 0.7;

/* A model's own temperature= and top-k= win over the options, as its other items do. */
static void settle_sampling(struct solver_settings *s, const struct player_settings *player)
{
    struct sampling *sampling = &s->sampling;
    const struct model_settings *model = &player->model;
    if (!is_model(player->kind) && (sampling->temperature > 0 || sampling->top_k || s->prompts))
        usage_error("--temperature, --top-k and --puzzle-prompts are for models");
    if (s->prompts && model->prompt)
        usage_error("give --prompt or --puzzle-prompts, not both");
    if (model->temperature > 0)
        sampling->temperature = model->temperature;
    if (sampling->temperature < 0)
        sampling->temperature = mode_retries(s->mode) ? RETRY_TEMPERATURE : 0;
    if (model->top_k)
        sampling->top_k = model->top_k;
    if (sampling->top_k && sampling->temperature == 0)
        usage_error("--top-k needs a temperature above 0");
    sampling->seed = model->seed < 0 ? player->seed : model->seed;
}

static void run(struct filter *filter, struct solver_settings settings, struct player *player,
                struct judge *judge, int batch_size)
{
    settings.prompts |= player->reads_prompts;
    if (settings.prompts && !settings.max_new_tokens)
        settings.max_new_tokens = PROMPTED_TOKENS;
    struct solver *solver = solver_new(settings, player, judge, batch_size);
    stage_run(filter, &(struct stage){1, batch_size, solver_identity(solver), solver, solver_work});
    solver_free(solver);
    player_emit_facts(player, &filter->facts);
    judge_emit_facts(judge, &filter->facts);
}

int main(int argc, char **argv)
{
    struct filter filter = {0};
    struct budget purse = BUDGET_INIT(&filter);
    struct player_settings who = {DEFAULT_SEED, processor_count(), .model = {MODEL_DEFAULTS}, &purse};
    struct solver_settings how = {MODE_NORMAL, .max_attempts = 10, .sampling.temperature = -1};
    struct judge judge = {.settings = {JUDGE_DEFAULTS}, &who.stockfish};
    struct model_settings *model = &who.model;
    const char *spec = NULL;
    long batch_size = 16;
    const struct option options[] = {
        OPT_CHOICE("mode", &how.mode, MODE_WORDS,
                   "ask once, once with a hint, until right, or with feedback"),
        OPT_LONG("max-attempts", &how.max_attempts, 1, MAX_ATTEMPTS,
                 "replies a position, in pass and modulo"),
        OPT_STRING(
            "player", &spec, "SPEC",
            "random, material, stockfish[:skill=N,depth=N], uci:PATH, model:NAME[,adapter=DIR], api:MODEL or search:EVALUATOR"),
        OPT_MODEL_PLAYER(model),
        OPT_FLAG("puzzle-prompts", &how.prompts, "put the mode's prompts to a trained model too"),
        OPT_CHOICE("selection", &model->selection, "greedy|legal-rerank",
                   "let the model write (the default), or choose among the legal moves"),
        OPT_DOUBLE("temperature", &how.sampling.temperature, 0, 1000,
                   "of a model's draws (default: 0, but 0.7 in pass and modulo)"),
        OPT_LONG("top-k", &how.sampling.top_k, 0, 1e9, "draw among the N likeliest only; 0 for all"),
        OPT_FLAG("keep-prompts", &how.keep_prompts, "add each reply's prompt"),
        OPT_LONG("judge-depth", &judge.settings.depth, 1, 250, "of the judge's Stockfish"),
        OPT_LONG("judge-movetime", &judge.settings.movetime_ms, 1, 1e9, "its most milliseconds a search"),
        OPT_LONG("batch-size", &batch_size, 1, 4096, "positions that the player gets at once"),
        OPT_JOBS(&who.jobs, "threads for a model, engines for Stockfish"),
        OPT_SEED(&who.seed),
        OPT_STOCKFISH(&who.stockfish),
        OPT_BUDGET(&purse),
        OPT_JOURNAL(&filter),
        OPT_FILTER(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "puzzle-solve",
        .operands = "[FILE...]",
        .summary = "Ask a player for the move in each position of a puzzle, and judge its replies.",
        .example =
            "puzzle-read puzzles.csv | puzzle-solve --mode modulo --model HuggingFaceTB/SmolLM2-135M | report",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    struct error err = {0};
    if (!player_choose(spec, &who, &err))
        usage_error("%s", err.message);
    if (who.kind == PLAYER_HUMAN || model->selection > SELECTION_LEGAL_RERANK || model->context > 0)
        usage_error("a human, the retry selections and a context are for whole games: see elo-play");
    settle_sampling(&how, &who);
    player_refuse_options(&command, &who);
    if (!mode_retries(how.mode) && command_source(&command, "max-attempts") == FROM_COMMAND_LINE)
        note("--max-attempts has no effect in this mode"); /* no error, so that one loop can run all four */
    how.shares_prefixes = who.kind == PLAYER_MODEL;
    how.max_new_tokens = model->max_new_tokens;

    struct player *player = player_open(&who, &err);
    if (!player)
        die("%s", err.message);
    run(&filter, how, player, &judge, MAX(batch_size, player->parallel));
    judge_free(&judge);
    player_close(player);
    player_settings_free(&who);
    budget_report(&purse);
    return filter_end(&filter);
}
