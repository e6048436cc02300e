/* An arena's participants. This module parses the --player and --anchor specs, opens the players, adds them
 * to the standings, and estimates what their games cost. */
#pragma once

#include "arena/pairing.h"
#include "players/spec.h"

enum { MAX_ENTRANTS = 256 };

struct roster_entry {
    struct player_settings settings;
    struct player *player;
    double charged, charged_games; /* the dollars spent on its finished games of this run, and their number */
    bool out_of_money;             /* the budget refused one of its requests */
};

/* Start from a zeroed struct. The two arrays are parallel, with the players before the anchors. */
struct roster {
    struct roster_entry *entries;
    struct entrant *entrants;
    int count;
};

/* Parses each spec, starting from a copy of the `shared` settings. A failure is a usage error. */
bool roster_read(struct roster *roster, const struct player_settings *shared, struct string_list players,
                 struct string_list anchors, struct error *err);

/* Opens every player and adds it to the standings, which must be empty. In a dry run, hosted models need no
 * API key. */
bool roster_open(struct roster *roster, struct standings *standings, bool dry_run, struct error *err);

/* Call this after replaying the journal. It fails if a player was an anchor in those games, or the
 * reverse. */
bool roster_check_roles(const struct roster *roster, struct error *err);

void roster_close(struct roster *roster);

/* Updates each entrant's price and margin. A hosted model's price is its mean cost in past games. Without
 * games, it is estimated from the token prices, and without those it is $1. Other players are free. */
void roster_set_prices(struct roster *roster);

/* Whether the entry is a hosted model that may cost money, but whose token prices were not given. */
bool roster_entry_is_unpriced(const struct roster_entry *entry);
