/* arena-play: plays an arena's games (arena/tournament.h) and writes one record for each game. */
#include "arena/leaderboard.h"
#include "arena/tournament.h"
#include "base/parallel_map.h"
#include "play/arena_rules.h"

int main(int argc, char **argv)
{
    struct filter filter = {.unit = "players"};
    struct budget budget = BUDGET_INIT(&filter);
    struct tournament_settings s = {
        .shared = {DEFAULT_SEED, processor_count(), .model = {MODEL_DEFAULTS, .in_games = true}, &budget},
        .quotas = {.anchor_games = 10, .model_games = 5, .reasoning_games = 10},
        .concurrency = 4,
        .system = SYSTEM_MLE,
    };
    struct model_settings *model = &s.shared.model;
    arena_rules(model, &s.max_plies);
    const struct option options[] = {
        OPT_LIST("player", &s.players, "SPEC", "a player to rate, written as for elo-play; may be repeated"),
        OPT_LIST("anchor", &s.anchors, "SPEC",
                 "a known rating: stockfish:elo=N, rung:P or SPEC,rating=N,scale=NAME"),
        OPT_CHOICE("system", &s.system, SYSTEM_WORDS, "pair by Glicko-2 or by maximum-likelihood ratings"),
        OPT_SCALE(&s.scale),
        OPT_LONG("anchor-games", &s.quotas.anchor_games, 0, 1000,
                 "maximum games per colour between a player and an anchor"),
        OPT_LONG("model-games", &s.quotas.model_games, 0, 1000,
                 "maximum games per colour between two players"),
        OPT_LONG("reasoning-games", &s.quotas.reasoning_games, 1, 1e6,
                 "maximum games per reasoning model; 50% more above 1000 Elo"),
        OPT_LONG("max-games", &s.max_games, 1, 1e9, "maximum games in total, including those in the journal"),
        OPT_BUDGET(&budget),
        OPT_FLAG("dry-run", &s.dry_run, "play no games, and write each player's expected cost"),
        OPT_LONG("concurrency", &s.concurrency, 1, 256, "games to play at once"),
        OPT_EXTRACTION(model),
        OPT_STRIKES(model),
        OPT_LONG("max-plies", &s.max_plies, 1, 10000, "draw a game after this many plies"),
        OPT_STRING("openings", &s.openings, "FILE",
                   "JSONL, EPD or PGN; - for stdin (default: a built-in set)"),
        OPT_OUTPUT("pgn", &s.pgn, "also write the games to this PGN file"),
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
        .summary = "Play a tournament of models and engines, paired by rating and within a budget.",
        .example = "arena-play --config configs/arena.ini --journal arena.journal | rate",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    struct error err = {0};
    struct roster roster = {0};
    if (command.files.count)
        usage_error("'%s' is not an option; a profile goes after --config", command.files.items[0]);
    if (!roster_read(&roster, &s.shared, s.players, s.anchors, &err))
        usage_error("%s", err.message);
    if (!tournament_run(&s, &roster, &filter, &err))
        die("%s", err.message);
    return filter_end(&filter);
}
