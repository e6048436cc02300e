/* A new folder that appears whole or not at all. It is made in a hidden folder beside its place, whose lock
 * keeps a second writer out. What a killed writer left there, the next clears away. */
#pragma once

#include "base/error.h"

struct atomic_dir {  /* zeroed at first */
    bool over_empty; /* set it to let an empty folder be replaced */
    char *folder;    /* to write into */

    /* Private. */
    char *place, *hidden;
    int lock;
};

/* Nothing may be at `place` yet. `doing` ends the hidden folder's name. */
bool atomic_dir_begin(struct atomic_dir *draft, const char *place, const char *doing, struct error *err);
bool atomic_dir_commit(struct atomic_dir *draft, struct error *err);
void atomic_dir_end(struct atomic_dir *draft); /* removes it, unless it was committed */
