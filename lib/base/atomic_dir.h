/* Creates a folder atomically: it appears complete, or not at all.
 *
 * The caller fills a staging folder, and the commit renames it to the final path. The staging folder is
 * inside a hidden sibling, .NAME.SUFFIX, which is locked against a second writer. If a writer is killed, the
 * next writer removes what it left. For a single file, see struct atomic_file in base/file.h. */
#pragma once

#include "base/error.h"

/* Start from a zeroed struct. */
struct atomic_dir {
    bool may_replace_empty; /* set by the caller: an empty folder at the final path may be replaced */
    char *folder;           /* the staging folder, for the caller to write into */

    /* Private. */
    char *path, *hidden; /* the final path, and the hidden sibling */
    int lock;
};

/* Creates an empty staging folder. Fails if `path` exists already, or if another process is writing it.
 * `suffix` ends the hidden sibling's name: "saving", for example. */
bool atomic_dir_begin(struct atomic_dir *dir, const char *path, const char *suffix, struct error *err);

/* Renames the staging folder to the final path. */
bool atomic_dir_commit(struct atomic_dir *dir, struct error *err);

/* Removes anything that was not committed, and releases the lock. Call it even if an earlier step failed. */
void atomic_dir_end(struct atomic_dir *dir);
