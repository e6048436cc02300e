/* An arena's game log, together with the standings that its games give.
 *
 * Every game goes through the log, whether it is replayed from the journal or newly played, and is added to
 * the standings on the way. A resumed run therefore rebuilds the standings in the original order. */
#pragma once

#include "arena/standings.h"
#include "game/game_log.h"

/* The caller sets games.filter, games.pgn, games.max_plies and games.dry_run, and zeroes the rest. */
struct arena_log {
    struct game_log games;
    struct standings standings;
    struct record record; /* private: reused to parse each game */
};

/* Replays the journal, if there is one. The journal must have been made with the same `settings`, a JSON
 * object. Each later game_log_append on log->games also updates the standings. */
bool arena_log_open(struct arena_log *log, const char *settings, struct error *err);
void arena_log_close(struct arena_log *log);
