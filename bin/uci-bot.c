/* uci-bot: runs any player as a UCI engine. play/uci_server.h does the work. */
#include <signal.h>
#include <string.h>
#include <sys/random.h>

#include "base/parallel_map.h"
#include "play/uci_server.h"
#include "players/spec.h"

static void refuse_unused_options(const struct command *command, const struct player_settings *settings)
{
    enum player_kind kind = settings->kind;
    int selection = settings->model.selection;
    player_refuse_options(command, settings);
    if (kind != PLAYER_MODEL)
        command_refuse(command, "device|jobs", "unless the player is a local model");
    if (!is_model(kind))
        command_refuse(command, "context|max-attempts", "unless the player is a model");
    else if (selection < SELECTION_RETRY)
        command_refuse(command, "max-attempts", "unless --selection retries");
    if (is_model(kind) && (selection == SELECTION_LEGAL_RERANK || selection == SELECTION_SEARCH))
        command_refuse(command, "max-new-tokens", "with --selection legal-rerank or search");
    if (!runs_engines(kind))
        command_refuse(command, "stockfish|engine-timeout", "unless the player is an engine");
    if (kind == PLAYER_UCI)
        command_refuse(command, "stockfish", "to a player that names its own engine");
}

/* A GUI starts a new process for each game, so with a fixed seed it would get the same game every time. */
static long random_seed(void)
{
    uint32_t seed;
    if (getentropy(&seed, sizeof seed) != 0)
        die("cannot draw a seed: %m; give --seed");
    note("drew --seed %ld", (long)seed);
    return seed;
}

int main(int argc, char **argv)
{
    struct budget budget = BUDGET_INIT(NULL);
    struct player_settings settings = {.seed = -1, processor_count(), .model = {MODEL_DEFAULTS}, &budget};
    struct model_settings *model = &settings.model;
    const char *spec = NULL;
    const struct option options[] = {
        OPT_STRING(
            "player", &spec, "SPEC",
            "random, material, rung:P, stockfish[:elo=N], uci:PATH, search:EVALUATOR or model:NAME[,adapter=DIR]"),
        OPT_MODEL_PLAYER(model),
        OPT_CHOICE("selection", &model->selection, SELECTION_WORDS,
                   "how a model picks a move (default: search if it can, else legal-rerank)"),
        OPT_MODEL_IN_GAMES(model),
        OPT_SAMPLING(model),
        OPT_JOBS(&settings.jobs, "CPU threads for a model; a search takes 1, unless this or Threads is set"),
        OPT_LONG("seed", &settings.seed, 0, OPTION_HUGE,
                 "seed of every random choice (default: a new one each run)"),
        OPT_STOCKFISH(&settings.stockfish),
        OPT_BUDGET(&budget),
        OPT_END,
    };
    struct command command = {
        .name = "uci-bot",
        .operands = "",
        .summary = "Run any player as a UCI engine, for chess GUIs and lichess-bot.\n"
                   "The default player is the built-in model. If a GUI takes only a path, "
                   "pass options in a wrapper script.",
        .example = "uci-bot --adapter run/final",
        .options = options,
    };
    command_parse(&command, argc, argv);
    if (command.files.count)
        usage_error("it reads commands from stdin, and no file such as '%s'", command.files.items[0]);
    if (!spec && !model->model && !model->adapter)
        model->model = BUILTIN;
    if ((model->prefers_search = model->selection < 0))
        model->selection = SELECTION_LEGAL_RERANK;
    struct error err = {0};
    if (!player_choose(spec, &settings, &err))
        usage_error("%s", err.message);
    if (settings.kind == PLAYER_HUMAN)
        usage_error("a human cannot be an engine: see elo-play");
    refuse_unused_options(&command, &settings);
    if (settings.seed < 0)
        settings.seed = model->seed < 0 ? random_seed() : model->seed;
    if (settings.kind == PLAYER_MODEL)
        model->scores = model->selection == SELECTION_LEGAL_RERANK; /* to choose among searchmoves */
    else
        settings.jobs = 1;

    signal(SIGPIPE, SIG_IGN);
    struct player *player = player_open(&settings, &err);
    const struct uci_settings uci = {settings.seed,
                                     command_source(&command, "jobs") == FROM_DEFAULT ? 1 : settings.jobs,
                                     model->nodes, model->model && !strcmp(model->model, BUILTIN)};
    if (!player || !uci_serve(player, &uci, &err))
        die("%s", err.message);
    player_close(player);
    player_settings_free(&settings);
    return 0;
}
