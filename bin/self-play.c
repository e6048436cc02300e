/* self-play: makes training positions from games of Stockfish against itself. play/selfplay.h does the
 * work. */
#include "base/parallel_map.h"
#include "play/selfplay.h"

int main(int argc, char **argv)
{
    struct filter filter = {.unit = "games"};
    struct selfplay_settings s = {.games = 50, .depth = 15, .hash_mb = 16, .jobs = processor_count()};
    const char *levels = "0-20";
    const struct option options[] = {
        OPT_STRING("levels", &levels, "LIST", "Skill Levels that level 20 plays against, such as 0-5,10"),
        OPT_LONG("games", &s.games, 1, 1e6, "games against each level, with colours alternating"),
        OPT_LONG("depth", &s.depth, 1, 250, "search depth of both sides"),
        OPT_LONG("hash", &s.hash_mb, 1, 1 << 20,
                 "MB of hash per engine, cleared every move; use 1 at a low depth"),
        OPT_OUTPUT("pgn", &s.pgn, "also write the games as PGN"),
        OPT_JOBS(&s.jobs, "engine processes for each side"),
        OPT_STOCKFISH(&s.stockfish),
        OPT_JOURNAL(&filter),
        OPT_MANIFEST(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "self-play",
        .operands = "",
        .summary =
            "Let Stockfish play itself at each Skill Level, and write the winners' moves to train on.\n"
            "A rerun with the same --journal may add levels or games.",
        .example = "self-play --journal games.journal --pgn played.pgn > positions.jsonl",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    struct error err = {0};
    if (command.files.count)
        usage_error("'%s' is not an option, and self-play reads nothing", command.files.items[0]);
    if (!selfplay_read_levels(&s, levels, &err))
        usage_error("%s", err.message);
    if (!selfplay_run(&s, &filter, &err))
        die("%s", err.message);
    return filter_end(&filter);
}
