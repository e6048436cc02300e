#include <signal.h>

#include "base/ordered.h"
#include "play/bot.h"
#include "player/spec.h"

int main(int argc, char **argv)
{
    struct purse purse = PURSE(NULL);
    struct player_settings settings = {DEFAULT_SEED, processor_count(), .model = {MODEL_DEFAULTS}, &purse};
    struct model_settings *model = &settings.model;
    const char *spec = NULL;
    model->selection = SELECTION_LEGAL_RERANK;
    const struct option options[] = {
        OPT_STRING(
            "player", &spec, "SPEC",
            "random, material, rung:P, stockfish[:elo=N], uci:PATH, search:EVALUATOR or model:NAME[,adapter=DIR]"),
        OPT_MODEL_PLAYER(model),
        OPT_CHOICE("selection", &model->selection, SELECTION_WORDS, "how a model's move is got"),
        OPT_MODEL_IN_GAMES(model),
        OPT_SAMPLING(model),
        OPT_JOBS(&settings.jobs, "threads for a model"),
        OPT_SEED(&settings.seed),
        OPT_STOCKFISH(&settings.stockfish),
        OPT_BUDGET(&purse),
        OPT_END,
    };
    struct command command = {
        .name = "uci-bot",
        .operands = "",
        .summary = "Be a UCI engine, for chess programs and lichess-bot, with any player's moves.\n"
                   "With no player named, it is the built-in model.",
        .example = "uci-bot --adapter run/final",
        .options = options,
    };
    command_parse(&command, argc, argv);
    if (command.files.count)
        usage_error("it reads commands from stdin, and no file such as '%s'", command.files.items[0]);
    if (!spec && !model->model && !model->adapter)
        model->model = BUILTIN;
    struct error err = {0};
    if (!player_choose(spec, &settings, &err))
        usage_error("%s", err.message);
    if (settings.kind == PLAYER_HUMAN)
        usage_error("a human cannot be an engine: see elo-play");
    if (settings.kind == PLAYER_MODEL)
        model->scores = model->selection == SELECTION_LEGAL_RERANK; /* for searchmoves */
    else
        settings.jobs = 1;

    signal(SIGPIPE, SIG_IGN);
    struct player *player = player_open(&settings, &err);
    if (!player || !bot_serve(player, settings.seed, &err))
        die("%s", err.message);
    player_close(player);
    player_settings_free(&settings);
    return 0;
}
