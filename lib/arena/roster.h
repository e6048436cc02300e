/* The players and anchors that an arena's settings name, opened and entered in its standings. */
#pragma once

#include "arena/pairing.h"
#include "players/spec.h"

enum { MOST_ENTRANTS = 256 };

struct seat {
    struct player_settings settings;
    struct player *player;
    double charged, charged_games; /* over its finished games of this run */
    bool out_of_money;
};

struct field { /* zeroed at first */
    struct seat *seats;
    struct entrant *entrants; /* in the same order */
    int count;
};

/* A failure is a mistake in the options. */
bool field_read(struct field *field, const struct player_settings *shared, struct string_list players,
                struct string_list anchors, struct error *err);

bool field_open(struct field *field, struct standings *standings, bool dry_run, struct error *err);
bool field_check_roles(const struct field *field, struct error *err); /* against the games in the standings */
void field_close(struct field *field);

/* Sets each entrant's price: from its games if it has any, else from its prices, else a dollar. */
void field_set_prices(struct field *field);
bool seat_is_unpriced(const struct seat *seat); /* it may cost money, at prices that were not given */
