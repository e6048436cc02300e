#include "base/parallel_map.h"
#include "play/gauntlet.h"

int main(int argc, char **argv)
{
    struct filter filter = {.unit = "openings"};
    struct budget purse = BUDGET_INIT(&filter);
    struct gauntlet_settings s = {
        .player = {DEFAULT_SEED, processor_count(), .model = {MODEL_DEFAULTS, .in_games = true}, &purse},
        .ladder = LADDER_NONE,
        .rules = RULES_PLAIN,
        .batch_size = 8,
    };
    struct model_settings *model = &s.player.model;
    model->context = -1;
    const struct option options[] = {
        OPT_STRING("player", &s.player_spec, "SPEC", "who is tested: any opponent's SPEC"),
        OPT_MODEL_PLAYER(model),
        OPT_CHOICE("selection", &model->selection, SELECTION_WORDS,
                   "how a model's move is got (default: greedy; for a board model, legal-rerank)"),
        OPT_SAMPLING(model),
        OPT_MODEL_IN_GAMES(model),
        OPT_CHOICE("rules", &s.rules, RULES_WORDS,
                   "the arena's prompt, lenient extraction, 2 strikes and 200 plies"),
        OPT_EXTRACTION(model),
        OPT_STRIKES(model),
        OPT_LIST(
            "opponent", &s.opponent_specs, "SPEC",
            "random, material, stockfish:elo=N, rung:PERCENT, uci:PATH, model:NAME, api:MODEL, search:EVALUATOR or human; repeat for more"),
        OPT_CHOICE("ladder", &s.ladder, LADDER_WORDS,
                   "also play the two rungs nearest the player, or every rung"),
        OPT_LONG("games", &s.games, 1, 1e6, "against each opponent (default: 20; with a human, 1)"),
        OPT_STRING("openings", &s.openings, "FILE",
                   "JSONL, EPD or PGN; - for stdin (default: a built-in set)"),
        OPT_LONG("max-plies", &s.max_plies, 1, 10000, "after which a game is drawn (default: 240)"),
        OPT_STRING("shard", &s.shard_spec, "K/N", "play only the Kth of N parts of the schedule"),
        OPT_OUTPUT("pgn", &s.pgn, "write the games here too"),
        OPT_LONG("batch-size", &s.batch_size, 1, 1024, "positions that a player gets at once"),
        OPT_JOBS(&s.player.jobs, "threads for a model, and processes that the engines share"),
        OPT_SEED(&s.player.seed),
        OPT_STOCKFISH(&s.player.stockfish),
        OPT_BUDGET(&purse),
        OPT_JOURNAL(&filter),
        OPT_MANIFEST(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "elo-play",
        .operands = "",
        .summary = "Play whole games against opponents, and write a record a game.",
        .example =
            "elo-play --adapter run/final --selection legal-rerank --opponent random --ladder auto | report",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    struct error err = {0};
    if (command.files.count)
        usage_error("'%s' is not an option; openings go after --openings", command.files.items[0]);
    if (!gauntlet_read_specs(&s, &err))
        usage_error("%s", err.message);
    player_refuse_options(&command, &s.player);
    if (!gauntlet_run(&s, &filter, &err))
        die("%s", err.message);
    budget_report(&purse);
    int status = filter_end(&filter);
    gauntlet_settings_free(&s);
    return status;
}
