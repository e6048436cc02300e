/* The record of one game, as elo-play writes it or a user makes it, read and checked. */
#pragma once

#include "base/record.h"
#include "chess/game.h"

/* An answer of the player under test. A number is NAN where the record lacks it. */
struct game_attempt {
    struct json json;
    int ply;
    bool first, legal; /* first: of those at its ply */
    double latency_ms, prompt_tokens, output_tokens;
};

/* Zeroed at first; reading again reuses its memory. Its JSON values are borrowed from the record. */
struct game_record {
    enum color color;       /* the player's */
    double points;          /* the player's: 1, 0.5 or 0 */
    struct json opponent;   /* a string */
    double opponent_rating; /* NAN unless it is an anchor */
    bool extrapolated;
    bool has_moves; /* else `game` is empty */
    struct game game;
    int opening_plies;
    struct game_attempt *attempts;
    size_t attempt_count, attempt_capacity;
};

bool is_game_record(const struct record *record);

/* The moves must be legal, and the attempts must agree with them. False after setting record->bad. */
bool game_record_read(struct record *record, struct game_record *game);
void game_record_free(struct game_record *game);
