/* The record of one game, as elo-play writes it or a user makes it, read and checked. */
#pragma once

#include "chess/game.h"
#include "stream/filter.h"

/* A game that is still undecided after so many plies is adjudicated a draw, as the ladder's games were. One
 * that a lower limit cuts off says nothing of who is stronger, and is not rated. */
enum { ADJUDICATION_PLIES = 200 };

/* The games that end within a low limit are the one-sided ones, so they alone would overstate any gap. They
 * make a rating only if it cut off few. Nor do adjudicated draws alone: some game must have come to its own
 * end. */
static inline bool are_rateable(long games, long at_ply_limit, long cut_off)
{
    return at_ply_limit < games && 20 * cut_off <= games;
}

/* An answer of the player. A number is NAN where the record lacks it. */
struct game_attempt {
    struct json json;
    int ply;
    bool first, legal; /* first: of those at its ply */
    double latency_ms, prompt_tokens, output_tokens;
};

/* Zeroed at first; reading again reuses its memory. Its JSON values are borrowed from the record. */
struct game_record {
    enum color color;       /* the player's */
    bool tested;            /* the record calls it `player`, and not `opponent` */
    double points;          /* the player's: 1, 0.5 or 0 */
    struct json opponent;   /* a string */
    double opponent_rating; /* NAN unless it is an anchor */
    bool extrapolated;
    bool at_ply_limit, cut_off; /* it ended there; and that was below ADJUDICATION_PLIES */
    bool has_moves;             /* else `game` is empty */
    struct game game;
    int opening_plies;
    struct game_attempt *attempts;
    size_t attempt_count, attempt_capacity;
};

bool is_game_record(const struct record *record);

/* The moves must be legal, and the attempts must agree with them. False after setting record->bad. */
bool game_record_read(struct record *record, struct game_record *game);

/* The same, with either colour as the player. If the record has no `player`, that is White. */
bool game_record_read_side(struct record *record, enum color color, struct game_record *game);

/* Refuses a game_id that has been seen among the same `players`. The tree is freed by tdestroy with free. */
bool game_is_new(void **sightings, struct record *record, uint64_t players);

/* filter_next, less the games that have no result, which count as skipped, and a journal's header and
 * charges. */
struct record *next_with_result(struct filter *filter);

void game_record_free(struct game_record *game);
