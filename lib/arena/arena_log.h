/* An arena's history: a ledger of its games in the order that they ended, and the standings that they give.
 */
#pragma once

#include "arena/standings.h"
#include "game/game_log.h"

struct arena_log { /* zeroed at first, but for the ledger's filter, pgn, max_plies and dry_run */
    struct game_log log;
    struct standings standings;
    struct record record; /* private */
};

/* Replays the journal, if there is one. It must have been made with these settings. Every game that the
 * ledger is given afterwards counts in the standings too. */
bool arena_log_open(struct arena_log *log, const char *settings, struct error *err);
void arena_log_close(struct arena_log *log);
