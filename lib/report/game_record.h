/* Reads and validates the record of one game, as written by elo-play or by hand.
 *
 * A record is read from one side's point of view, and "the player" below means that side. By default it is
 * the tested player, whom the record's `player` field names. */
#pragma once

#include "chess/game.h"
#include "stream/filter.h"

/* A game that reaches a ply limit of at least this is adjudicated a draw, as in the games that rated the
 * ladder's opponents. A game cut off by a lower limit does not show who is stronger, and is not rated. */
enum { ADJUDICATION_PLIES = 200 };

/* Whether a set of games can give a rating. At most 5% may be cut off, because the games that finish within a
 * low limit are the one-sided ones, which overstate the gap between the players. At least one game must also
 * have ended before its ply limit. `at_ply_limit` includes the games that are `cut_off`. */
static inline bool are_rateable(long games, long at_ply_limit, long cut_off)
{
    return at_ply_limit < games && 20 * cut_off <= games;
}

/* One answer of the player when asked for a move. A rejected answer may be followed by another attempt at the
 * same ply. */
struct game_attempt {
    struct json json; /* the attempt's object in the record */
    int ply;          /* an index into the game's moves */
    bool first;       /* the first attempt at this ply */
    bool legal;
    double latency_ms, prompt_tokens, output_tokens; /* NAN if the record lacks them */
};

/* Zero-initialise before the first read; later reads reuse the memory. JSON values point into the record. */
struct game_record {
    enum color color;       /* the player's */
    bool tested;            /* this side is the record's `player`, and not its `opponent` */
    double points;          /* the player's: 1, 0.5 or 0 */
    struct json opponent;   /* the opponent's name, a JSON string */
    double opponent_rating; /* NAN unless the opponent is an anchor, whose rating is known */
    bool extrapolated;      /* that rating is below the engine's own Elo range */
    bool at_ply_limit;      /* the game ended by reaching its ply limit */
    bool cut_off;           /* it did, and the limit was below ADJUDICATION_PLIES */
    bool has_moves;         /* if false, `game` holds only the starting position */
    struct game game;
    int opening_plies; /* the first moves, which came from the opening book */
    struct game_attempt *attempts;
    size_t attempt_count, attempt_capacity;
};

/* Tells a game's record from other kinds by its fields, without validating it. */
bool is_game_record(const struct record *record);

/* Reads a game from the tested player's side. The moves must be legal, and the attempts must agree with them.
 * For a bad record, sets record->bad and returns false. */
bool game_record_read(struct record *record, struct game_record *game);

/* The same, from the side of `color`. If the record has no `player`, White counts as the tested player. */
bool game_record_read_side(struct record *record, enum color color, struct game_record *game);

/* Detects duplicates. If the record's game_id was already seen with the same `players` hash, sets record->bad
 * and returns false. A record with no game_id is always new. *seen_games is a tsearch tree that starts as
 * NULL; free it with tdestroy(tree, free). */
bool game_is_new(void **seen_games, struct record *record, uint64_t players);

/* Like filter_next, but passes over a journal's header and charge records, and over aborted games, which it
 * reports and counts as skipped. */
struct record *next_reportable_record(struct filter *filter);

void game_record_free(struct game_record *game);
