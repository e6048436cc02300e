/* puzzle-solve: asks a player for the move in each puzzle position, and judges the replies. puzzle/solver.h
 * does the work. */
#include "base/memory.h"
#include "base/parallel_map.h"
#include "players/spec.h"
#include "puzzle/solver.h"
#include "stream/stage.h"

/* The default token limit for a model that gets the puzzle prompts. */
enum { PROMPTED_TOKENS = 20 };
static const double RETRY_TEMPERATURE = 0.7;

/* A spec's temperature= and top-k= override the options, as its other items do. */
static void resolve_sampling(struct solver_settings *s, const struct player_settings *player)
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
    struct budget budget = BUDGET_INIT(&filter);
    struct player_settings player_settings = {DEFAULT_SEED, processor_count(), .model = {MODEL_DEFAULTS},
                                              &budget};
    struct solver_settings settings = {MODE_NORMAL, .max_attempts = 10, .sampling.temperature = -1};
    struct judge judge = {.settings = {JUDGE_DEFAULTS}, &player_settings.stockfish};
    struct model_settings *model = &player_settings.model;
    const char *spec = NULL;
    long batch_size = 16;
    const struct option options[] = {
        OPT_CHOICE("mode", &settings.mode, MODE_WORDS,
                   "ask once, with a hint, until right, or with feedback"),
        OPT_LONG("max-attempts", &settings.max_attempts, 1, MAX_ATTEMPTS,
                 "attempts at each position, in modes pass and modulo"),
        OPT_STRING(
            "player", &spec, "SPEC",
            "random, material, stockfish[:skill=N,depth=N], uci:PATH, model:NAME[,adapter=DIR], api:MODEL or search:EVALUATOR"),
        OPT_MODEL_PLAYER(model),
        OPT_FLAG("puzzle-prompts", &settings.prompts,
                 "use the mode's prompts even for a model with a prompt of its own"),
        OPT_CHOICE("selection", &model->selection, SINGLE_ANSWER_WORDS,
                   "generate the answer (the default), choose among the legal moves, or run MCTS"),
        OPT_DOUBLE("temperature", &settings.sampling.temperature, 0, 1000,
                   "sampling temperature (default: 0, or 0.7 in modes pass and modulo)"),
        OPT_LONG("top-k", &settings.sampling.top_k, 0, 1e9, "sample from the N likeliest only; 0 for all"),
        OPT_FLAG("keep-prompts", &settings.keep_prompts, "add each reply's prompt to the record"),
        OPT_LONG("judge-depth", &judge.settings.depth, 1, 250,
                 "depth limit of each Stockfish search by the judge"),
        OPT_LONG("judge-movetime", &judge.settings.movetime_ms, 1, 1e9,
                 "time limit of each such search, in milliseconds"),
        OPT_LONG("batch-size", &batch_size, 1, 4096, "positions in each batch"),
        OPT_JOBS(&player_settings.jobs, "CPU threads for a model, or processes for an engine"),
        OPT_SEED(&player_settings.seed),
        OPT_STOCKFISH(&player_settings.stockfish),
        OPT_BUDGET(&budget),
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
    if (!player_choose(spec, &player_settings, &err))
        usage_error("%s", err.message);
    if (player_settings.kind == PLAYER_HUMAN || model->selection >= SELECTION_RETRY || model->context > 0)
        usage_error("a human, the retry selections and a context are for whole games: see elo-play");
    resolve_sampling(&settings, &player_settings);
    player_refuse_options(&command, &player_settings);
    /* This is a note and not an error, so that a script can pass the same options to all four modes. */
    if (!mode_retries(settings.mode) && command_source(&command, "max-attempts") == FROM_COMMAND_LINE)
        note("--max-attempts has no effect in this mode");
    settings.shares_prefixes = player_settings.kind == PLAYER_MODEL;
    settings.max_new_tokens = model->max_new_tokens;

    struct player *player = player_open(&player_settings, &err);
    if (!player)
        die("%s", err.message);
    run(&filter, settings, player, &judge, MAX(batch_size, player->parallel));
    judge_free(&judge);
    player_close(player);
    player_settings_free(&player_settings);
    budget_report(&budget);
    return filter_end(&filter);
}
