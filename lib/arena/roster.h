/* The players and anchors that an arena's settings name, opened and entered in its standings. */
#pragma once

#include "arena/pairing.h"
#include "players/spec.h"

enum { MAX_ENTRANTS = 256 };

struct roster_entry {
    struct player_settings settings;
    struct player *player;
    double charged, charged_games; /* over its finished games of this run */
    bool out_of_money;
};

struct roster { /* zeroed at first */
    struct roster_entry *seats;
    struct entrant *entrants; /* in the same order */
    int count;
};

/* A failure is a mistake in the options. */
bool roster_read(struct roster *field, const struct player_settings *shared, struct string_list players,
                 struct string_list anchors, struct error *err);

bool roster_open(struct roster *field, struct standings *standings, bool dry_run, struct error *err);
bool roster_check_roles(const struct roster *field,
                        struct error *err); /* against the games in the standings */
void roster_close(struct roster *field);

/* Sets each entrant's price: from its games if it has any, else from its prices, else a dollar. */
void roster_set_prices(struct roster *field);
bool roster_entry_is_unpriced(
    const struct roster_entry *seat); /* it may cost money, at prices that were not given */
