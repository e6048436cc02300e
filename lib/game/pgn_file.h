/* The file of --pgn. It is replaced only by a run of the command that wrote it: each game in it must be
 * unedited, and in this run's schedule. Games are matched by their GameId tags. */
#pragma once

#include "base/json.h"

struct pgn_file {     /* zeroed at first, but for the path */
    const char *path; /* NULL for no file: every call then does nothing */

    /* Private. */
    void *unexpected; /* a tree of the ids in the old file that pgn_file_expect has not been given */
    struct str text;
};

/* Before any game is played: read the old file, if there is one; give the id of each game that this run may
 * write, for as long as some are unexpected; then check that none is left. */
bool pgn_file_open(struct pgn_file *file, struct error *err);
bool pgn_file_has_unexpected(const struct pgn_file *file);
void pgn_file_expect(struct pgn_file *file, const char *game_id);
bool pgn_file_check(const struct pgn_file *file, struct error *err);

bool pgn_file_add(struct pgn_file *file, struct json record, long round, struct error *err);
bool pgn_file_write(const struct pgn_file *file, struct error *err);
void pgn_file_free(struct pgn_file *file);
