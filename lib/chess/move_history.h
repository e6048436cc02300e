/* The last moves before a position: a record's `history`, which a prompt may show. */
#pragma once

#include "base/str.h"
#include "chess/game.h"

enum { HISTORY_PLIES = 8 };

struct move_history {
    struct move moves[HISTORY_PLIES]; /* oldest first */
    int count;
    bool unknown;
};

void move_history_add(struct move_history *recent,
                      struct move move); /* the null move forgets all before it */
struct move_history move_history_of_game(const struct game *game);

/* Anything but a list of UCI moves is unknown, which matters only to a prompt that shows it. */
struct move_history move_history_read(struct json list);

/* Emits `history` into an open object. */
void move_history_emit(const struct move_history *recent, struct str *out);
