/* One run of an arena. It replays the journal, and then plays the games that arena/pairing.h chooses, several
 * at a time. The ratings are updated after each game. The run ends when no game is left to pair within the
 * quotas and the budget. */
#pragma once

#include "arena/roster.h"

struct tournament_settings {
    struct player_settings shared;       /* what every player starts from, including the seed and budget */
    struct string_list players, anchors; /* player specs */
    struct quotas quotas;
    int system;                         /* the enum system whose ratings the pairing uses */
    const char *scale, *openings, *pgn; /* each may be NULL */
    long concurrency, max_plies;
    long max_games; /* including the journal's games; 0 for no limit */
    bool dry_run;   /* play nothing, and write each player's expected cost */
};

/* Opens the roster, which roster_read has filled, and closes it at the end. Writes one record for each game
 * to the filter, or one for each player in a dry run, and adds the run's facts to the manifest. Running out
 * of money is not a failure. It is a failure if a player was dropped for another reason. */
bool tournament_run(const struct tournament_settings *settings, struct roster *roster, struct filter *filter,
                    struct error *err);
