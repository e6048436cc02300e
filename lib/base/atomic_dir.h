/* A new folder that appears whole or not at all. It is made in a hidden folder beside its place, whose lock
 * keeps a second writer out. What a killed writer left there, the next clears away. */
#pragma once

#include "base/error.h"

struct draft {       /* zeroed at first */
    bool over_empty; /* set it to let an empty folder be replaced */
    char *folder;    /* to write into */

    /* Private. */
    char *place, *hidden;
    int lock;
};

/* Nothing may be at `place` yet. `doing` ends the hidden folder's name. */
bool draft_begin(struct draft *draft, const char *place, const char *doing, struct error *err);
bool draft_commit(struct draft *draft, struct error *err);
void draft_end(struct draft *draft); /* removes it, unless it was committed */
