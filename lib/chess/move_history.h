/* The last few moves before a position. Records store them as `history`, and a prompt may show them. */
#pragma once

#include "base/str.h"
#include "chess/game.h"

enum { HISTORY_PLIES = 8 };

struct move_history {
    struct move moves[HISTORY_PLIES]; /* oldest first */
    int count;
    bool unknown; /* the record has no valid history, which differs from an empty one */
};

/* Appends a move, and drops the oldest if the history is full. A null move empties the history. */
void move_history_add(struct move_history *history, struct move move);
struct move_history move_history_of_game(const struct game *game);

/* Reads a record's `history`. Anything but a list of UCI moves gives an unknown history. That is not an error
 * here, since only a prompt that shows the history needs it. */
struct move_history move_history_read(struct json list);

/* Emits the `history` field into an open JSON object. */
void move_history_emit(const struct move_history *history, struct str *out);
