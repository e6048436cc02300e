/* The games that a web page lets its reader step through. When there are too many, a uniform sample of them
 * is kept, so that neither the page nor the memory grows with the input. */
#pragma once

#include <stdint.h>

#include "render/page.h"
#include "report/game_record.h"

enum { REPLAY_MAX_GAMES = 5000, REPLAY_MAX_BYTES = 16 << 20 };

struct replays {         /* zeroed at first */
    struct replay *kept; /* in input order */
    size_t count, capacity, bytes;
    long offered;
    uint64_t cut; /* a game is kept if its lot is at least this */
};

void replays_add(struct replays *replays, const struct record *record, const struct game_record *game);
void replays_free(struct replays *replays);

/* HTML only, and the page's script must be replays_script's, which is NULL if there are no games. */
void replays_show(const struct replays *replays, struct page *page);
const char *replays_script(const struct replays *replays);

/* One game, with both sides' answers in full, on a page with replay_script. `analysis` is JSON that replay.js
 * describes, or NULL. */
void replay_show_game(const struct record *record, const struct game_record sides[2], const char *analysis,
                      struct page *page);
const char *replay_script(void);
