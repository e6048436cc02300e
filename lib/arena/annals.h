/* An arena's history: its games, in the order that they ended. They go to the journal, and come back from it.
 */
#pragma once

#include "arena/standings.h"
#include "base/journal.h"
#include "base/key_set.h"
#include "play/pgn_file.h"

struct annals { /* zeroed at first, but for these four */
    struct filter *filter;
    struct pgn_file pgn;
    int max_plies;
    bool dry_run; /* write nothing */

    struct standings standings;
    long recalled;

    /* Private. */
    struct key_set old_games;
    struct record record;
};

/* Passes on the journal's games, if there is one. It must have been made with these settings. */
bool annals_open(struct annals *annals, const char *settings, struct error *err);
bool annals_has(const struct annals *annals, const char *game_id); /* from an earlier run, with a result */

bool annals_add_game(struct annals *annals, const char *record, struct error *err);

void annals_close(struct annals *annals);
