/* A finished game as a record, and a record as PGN. docs/games.md has the fields. */
#pragma once

#include "base/json.h"
#include "game/game_loop.h"

enum { GAME_VERSION = 1 };

/* A game of a schedule, seen from the player under test. */
struct fixture {
    const struct player *player, *opponent;
    const struct opening *opening;
    enum color color;
    long pair; /* which of those against this opponent */
    int max_plies;
    bool in_arena; /* nobody is under test, so the player may be an anchor too; and the record is dated */
};

struct fingerprint fixture_game_id(const struct fixture *fixture);

/* Adds an answer to the bout's notes, if it is the player's or a model's. */
void scoresheet_note(const struct fixture *fixture, struct bout *bout, const struct request *request);
void scoresheet_write(const struct fixture *fixture, const struct bout *bout, struct str *record);

/* Appends a journal's game to `record`. One that version 0.1.0 wrote gains max_plies, which is the journal's
 * own, so that it is reported with the games that follow it. */
void scoresheet_recall(struct json entry, int max_plies, struct str *record);

struct side_field {
    char text[24];
};

struct side_field side_field(enum color color, const char *field); /* "white_rating" */

double scoresheet_points(struct json record); /* the player's; a half if it has no result */
bool scoresheet_is_aborted(struct json record);

/* These give the game, and append it as PGN. They fail if the record is not one that scoresheet_write made.
 */
bool scoresheet_replay(struct json record, struct game *game, struct error *err);
bool scoresheet_to_pgn(struct json record, long round, struct str *pgn, struct error *err);
void scoresheet_write_pgn(struct json record, const struct game *game, long round,
                          struct str *pgn); /* its game */
