/* A finished game as a record, and a record as PGN. docs/games.md has the fields. */
#pragma once

#include "base/json.h"
#include "play/hall.h"

enum { GAME_VERSION = 1 };

/* A game of a schedule, seen from the player under test. */
struct fixture {
    const struct player *player, *opponent;
    const struct opening *opening;
    enum color color;
    long pair; /* which of those against this opponent */
    int max_plies;
};

struct fingerprint fixture_game_id(const struct fixture *fixture);

/* Adds one of the player's answers to the bout's notes. */
void scoresheet_note(struct bout *bout, const struct request *request);
void scoresheet_write(const struct fixture *fixture, const struct bout *bout, struct str *record);

double scoresheet_points(struct json record); /* the player's */

/* These give the game, and append it as PGN. They fail if the record is not one that scoresheet_write made.
 */
bool scoresheet_replay(struct json record, struct game *game, struct error *err);
bool scoresheet_to_pgn(struct json record, long round, struct str *pgn, struct error *err);
