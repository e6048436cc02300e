/* Writes a finished game as a JSON record, and converts such a record to PGN. The record's fields are listed
 * in docs/playing.md#the-game-record. */
#pragma once

#include "base/json.h"
#include "game/game_loop.h"

enum { GAME_VERSION = 1 };

/* One game of a schedule. `player` is the player under test, from whose side the record is written. */
struct scheduled_game {
    const struct player *player, *opponent;
    const struct opening *opening;
    enum color color; /* the player's */
    long pair;        /* the index of its pair of games (one opening, both colours) against this opponent */
    int max_plies;    /* INT_MAX for no limit */
    bool in_arena;    /* no player is under test, so both may be anchors; the record also gets a date */
};

/* The record's game_id: a hash of both players, the opening, the pair, the ply limit and the colour. */
struct fingerprint scheduled_game_id(const struct scheduled_game *scheduled);

/* Call this for each reply. Appends the reply to live->attempts, unless the request failed or the reply is
 * from an opponent that is not a model. */
void game_writer_add_attempt(const struct scheduled_game *scheduled, struct live_game *live,
                             const struct request *request);

/* Appends the record of a game that has ended, without a newline. */
void game_writer_write(const struct scheduled_game *scheduled, const struct live_game *live,
                       struct str *record);

/* Appends a journal's game to `record`. Version 0.1.0 did not write max_plies, so a game that lacks the field
 * gets the journal's value. Reports then group such a game with newer games. */
void game_writer_recall(struct json entry, int max_plies, struct str *record);

struct side_field {
    char text[24];
};

/* The name of one colour's field: WHITE and "rating" give "white_rating". */
struct side_field side_field(enum color color, const char *field);

/* The player's points: 1, 0.5 or 0. An aborted game gives 0.5. */
double game_writer_points(struct json record);
bool game_writer_is_aborted(struct json record);

/* Rebuilds the game from a record's `fen` and `moves`. Fails if those are missing or illegal. */
bool game_writer_replay(struct json record, struct game *game, struct error *err);

/* Both append a record as PGN, with `round` as its Round tag. The first replays the moves itself, and the
 * second takes the result of game_writer_replay. */
bool game_writer_to_pgn(struct json record, long round, struct str *pgn, struct error *err);
void game_writer_write_pgn(struct json record, const struct game *game, long round, struct str *pgn);
