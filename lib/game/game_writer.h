/* A finished game as a record, and a record as PGN. docs/games.md has the fields. */
#pragma once

#include "base/json.h"
#include "game/game_loop.h"

enum { GAME_VERSION = 1 };

/* A game of a schedule, seen from the player under test. */
struct scheduled_game {
    const struct player *player, *opponent;
    const struct opening *opening;
    enum color color;
    long pair; /* which of those against this opponent */
    int max_plies;
    bool in_arena; /* nobody is under test, so the player may be an anchor too; and the record is dated */
};

struct fingerprint scheduled_game_id(const struct scheduled_game *scheduled);

/* Adds an answer to the bout's notes, if it is the player's or a model's. */
void game_writer_note(const struct scheduled_game *scheduled, struct live_game *bout,
                      const struct request *request);
void game_writer_write(const struct scheduled_game *scheduled, const struct live_game *bout,
                       struct str *record);

/* Appends a journal's game to `record`. One that version 0.1.0 wrote gains max_plies, which is the journal's
 * own, so that it is reported with the games that follow it. */
void game_writer_recall(struct json entry, int max_plies, struct str *record);

struct side_field {
    char text[24];
};

struct side_field side_field(enum color color, const char *field); /* "white_rating" */

double game_writer_points(struct json record); /* the player's; a half if it has no result */
bool game_writer_is_aborted(struct json record);

/* These give the game, and append it as PGN. They fail if the record is not one that game_writer_write made.
 */
bool game_writer_replay(struct json record, struct game *game, struct error *err);
bool game_writer_to_pgn(struct json record, long round, struct str *pgn, struct error *err);
void game_writer_write_pgn(struct json record, const struct game *game, long round,
                           struct str *pgn); /* its game */
