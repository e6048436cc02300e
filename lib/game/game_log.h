/* Where finished games go: to the journal as they end, and to stdout and the PGN. A run with a fixed schedule
 * writes its games in that order, through game_log_place. A run without one sets `replay` and calls
 * game_log_append, which keeps the order in which the games ended. */
#pragma once

#include "game/pgn_file.h"
#include "stream/filter.h"
#include "stream/journal.h"

struct game_log { /* zeroed at first, but for the first three */
    struct filter *filter;
    struct pgn_file pgn;
    int max_plies;
    long games_before; /* those of earlier shards, which the PGN's rounds count too */
    long played, recalled;

    /* If set, game_log_open writes all the journal's games in the journal's order, aborted games included. */
    bool replay;
    bool dry_run; /* write no game, and create no journal */

    /* If set, it sees each game before it is written. `journal_line` is 0 unless the game is being replayed.
     */
    bool (*observe)(void *context, const char *record, long journal_line, struct error *err);

    /* If set, it writes to stdout what a game's record gives, in place of the record. */
    bool (*write)(void *context, struct json record, struct error *err);
    void *context;

    /* Private. */
    void *old_games; /* a tree, by game_id */
    char **waiting;  /* by place in the schedule, until all before are written */
    size_t capacity;
    long places, written;
    struct json_doc doc;
};

/* Reads the filter's journal, if it has one, which must have been made with these settings. */
bool game_log_open(struct game_log *log, const char *settings, struct error *err);

/* Makes a place for the next game of the schedule, and returns its number. */
long game_log_place(struct game_log *log);

/* Each fills a place and gives the player's points: from the journal if it has that game, or with a new
 * record. */
bool game_log_recall(struct game_log *log, long place, const char *game_id, double *points,
                     struct error *err);
bool game_log_add(struct game_log *log, long place, const char *record, double *points, struct error *err);

/* With `replay`: whether an earlier run finished this game with a result; and a new game, written at once. */
bool game_log_has(const struct game_log *log, const char *game_id);
bool game_log_append(struct game_log *log, const char *record, struct error *err);

/* Says how many games came from the journal, on stderr and in the filter's facts. */
void game_log_report(const struct game_log *log);

void game_log_close(struct game_log *log);
