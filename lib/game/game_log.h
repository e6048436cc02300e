/* Writes finished games: to the journal as soon as they end, and then to stdout and the PGN file. A rerun
 * takes games from the journal and does not play them again, except aborted games.
 *
 * There are two ways to use a log:
 *   - A run with a fixed schedule gives each game a place with game_log_place, and fills the place with
 *     game_log_recall or game_log_add. Games are written in the order of their places.
 *   - A run with no fixed schedule sets `replay`, and uses game_log_has and game_log_append. Games are
 *     written in the order in which they ended. */
#pragma once

#include "game/pgn_file.h"
#include "stream/filter.h"
#include "stream/journal.h"

/* The caller sets the first three fields and any optional ones, and zeroes the rest. */
struct game_log {
    struct filter *filter;
    struct pgn_file pgn;
    int max_plies;
    long games_before;     /* games in earlier shards, from which the PGN's Round tags count on */
    long played, recalled; /* games played in this run, and games taken from the journal */

    /* If set, game_log_open writes all the journal's games in the journal's order, aborted games included. */
    bool replay;
    bool dry_run; /* write no game, and create no journal */

    /* Optional. Sees each game before it is written. `journal_line` is 0 unless the game is being
     * replayed. */
    bool (*observe)(void *context, const char *record, long journal_line, struct error *err);

    /* Optional. Writes a game's output to stdout, in place of the game's record. */
    bool (*write)(void *context, struct json record, struct error *err);
    void *context;

    /* Private. */
    void *old_games; /* the journal's games, in a tsearch tree by game_id */
    char **waiting;  /* records by place, each held until all earlier places are written */
    size_t capacity;
    long places, written;
    struct json_doc doc;
};

/* Opens and reads the filter's journal, if it has one. `settings` is a JSON object, which must match the
 * settings with which the journal was made. */
bool game_log_open(struct game_log *log, const char *settings, struct error *err);

/* Adds a place for the next game of the schedule, and returns its number. */
long game_log_place(struct game_log *log);

/* Fills a place from the journal, and sets `points` as game_writer_points does. Returns false, and leaves
 * `err` unset, if the journal does not have the game. */
bool game_log_recall(struct game_log *log, long place, const char *game_id, double *points,
                     struct error *err);

/* Fills a place with a newly played game's record, and sets `points` likewise. */
bool game_log_add(struct game_log *log, long place, const char *record, double *points, struct error *err);

/* True if an earlier run finished this game with a result. */
bool game_log_has(const struct game_log *log, const char *game_id);

/* Writes a newly played game at once. For a log with `replay`. */
bool game_log_append(struct game_log *log, const char *record, struct error *err);

/* Reports how many games came from the journal, on stderr and in the manifest. */
void game_log_report(const struct game_log *log);

void game_log_close(struct game_log *log);
