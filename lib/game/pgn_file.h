/* The output file of --pgn, which is written whole at the end of a run.
 *
 * So that no games are lost, an existing file is replaced only if it has the layout that chesspipe writes
 * and all its games are in this run's schedule. Games are matched by their GameId tags. */
#pragma once

#include "base/json.h"

/* The caller sets `path`, and zeroes the rest. */
struct pgn_file {
    const char *path; /* if NULL, every call does nothing */

    /* Private. */
    void *unexpected; /* a tsearch tree of the old file's ids that pgn_file_expect has not yet been given */
    struct str text;
};

/* The check of an existing file, which comes before any game is played:
 *   1. pgn_file_open reads the file's game ids, and fails if the file is not in our layout.
 *   2. While pgn_file_has_unexpected is true, pass the id of each scheduled game to pgn_file_expect.
 *   3. pgn_file_check fails if the file has any other game. */
bool pgn_file_open(struct pgn_file *file, struct error *err);
bool pgn_file_has_unexpected(const struct pgn_file *file);
void pgn_file_expect(struct pgn_file *file, const char *game_id);
bool pgn_file_check(const struct pgn_file *file, struct error *err);

/* Converts a game's record to PGN, and keeps the text in memory until pgn_file_write. */
bool pgn_file_add(struct pgn_file *file, struct json record, long round, struct error *err);
bool pgn_file_write(const struct pgn_file *file, struct error *err);
void pgn_file_free(struct pgn_file *file);
