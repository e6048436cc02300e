#include "arena/leaderboard.h"
#include "arena/tournament.h"
#include "base/parallel_map.h"
#include "play/arena_rules.h"

int main(int argc, char **argv)
{
    struct filter filter = {.unit = "players"};
    struct budget purse = BUDGET_INIT(&filter);
    struct tournament_settings s = {
        .shared = {DEFAULT_SEED, processor_count(), .model = {MODEL_DEFAULTS, .in_games = true}, &purse},
        .quotas = {.anchor_games = 10, .model_games = 5, .reasoning_games = 10},
        .concurrency = 4,
        .system = SYSTEM_MLE,
    };
    struct model_settings *model = &s.shared.model;
    arena_rules(model, &s.max_plies);
    const struct option options[] = {
        OPT_LIST("player", &s.players, "SPEC", "one to be rated, as elo-play names it; repeat for more"),
        OPT_LIST("anchor", &s.anchors, "SPEC",
                 "stockfish:elo=N, rung:PERCENT, or any SPEC with rating=N,scale=NAME"),
        OPT_CHOICE("system", &s.system, SYSTEM_WORDS,
                   "pair by running ratings, or by one fit to all the games so far"),
        OPT_SCALE(&s.scale),
        OPT_LONG("anchor-games", &s.quotas.anchor_games, 0, 1000,
                 "the most of a player and an anchor, a colour"),
        OPT_LONG("model-games", &s.quotas.model_games, 0, 1000, "the most of two players, a colour"),
        OPT_LONG("reasoning-games", &s.quotas.reasoning_games, 1, 1e6,
                 "the most of a model that reasons; half as many again above 1000"),
        OPT_LONG("max-games", &s.max_games, 1, 1e9, "the most in all, the journal's included"),
        OPT_BUDGET(&purse),
        OPT_FLAG("dry-run", &s.dry_run, "send nothing, and write each player's expected cost"),
        OPT_LONG("concurrency", &s.concurrency, 1, 256, "games at once"),
        OPT_EXTRACTION(model),
        OPT_STRIKES(model),
        OPT_LONG("max-plies", &s.max_plies, 1, 10000, "after which a game is drawn"),
        OPT_STRING("openings", &s.openings, "FILE",
                   "JSONL, EPD or PGN; - for stdin (default: a built-in set)"),
        OPT_OUTPUT("pgn", &s.pgn, "write the games here too"),
        OPT_MODEL_RUN(model),
        OPT_JOBS(&s.shared.jobs, "threads for a model, and processes that the engines share"),
        OPT_SEED(&s.shared.seed),
        OPT_STOCKFISH(&s.shared.stockfish),
        OPT_JOURNAL(&filter),
        OPT_MANIFEST(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "arena-play",
        .operands = "",
        .summary = "Pair models and engines by rating, within a budget, and write a record a game.",
        .example = "arena-play --config configs/arena.ini --journal arena.journal | rate",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    struct error err = {0};
    struct roster field = {0};
    if (command.files.count)
        usage_error("'%s' is not an option; a profile goes after --config", command.files.items[0]);
    if (!roster_read(&field, &s.shared, s.players, s.anchors, &err))
        usage_error("%s", err.message);
    if (!tournament_run(&s, &field, &filter, &err))
        die("%s", err.message);
    return filter_end(&filter);
}
