/* An arena's run: it pairs the field, game after game, until the quotas or the money run out. */
#pragma once

#include "arena/roster.h"

struct tournament_settings {
    struct player_settings shared; /* by all the players */
    struct string_list players, anchors;
    struct quotas quotas;
    int system;
    const char *scale, *openings, *pgn;
    long concurrency, max_plies, max_games; /* the last is 0 for no limit */
    bool dry_run;
};

/* Writes a record a game or, in a dry run, a record a player. Emits the manifest's facts, and closes the
 * field. */
bool tournament_run(const struct tournament_settings *settings, struct roster *field, struct filter *filter,
                    struct error *err);
