/* The last moves before a position: a record's `history`, which a prompt may show. */
#pragma once

#include "base/str.h"
#include "chess/game.h"

enum { RECENT_PLIES = 8 };

struct recent {
    struct move moves[RECENT_PLIES]; /* oldest first */
    int count;
    bool unknown;
};

void recent_add(struct recent *recent, struct move move); /* the null move forgets all before it */
struct recent recent_of_game(const struct game *game);

/* Anything but a list of UCI moves is unknown, which matters only to a prompt that shows it. */
struct recent recent_read(struct json list);

/* Emits `history` into an open object. */
void recent_emit(const struct recent *recent, struct str *out);
