/* The site's games: a page and a JSON file for each, and the list of them all. */
#pragma once

#include "arena/leaderboard.h"
#include "site/page_layout.h"

struct listing {
    char id[101];
    char created_at[40], termination[64]; /* "" if unknown */
    size_t place;                         /* in the input */
    int plies;
    long illegal[2];
    struct encounter game;
};

struct library { /* zeroed at first */
    struct listing *listings;
    size_t count, capacity;
    void *ids;
};

/* Lists the game that the standings have just taken from this record, under an id that is safe in a path. */
struct listing library_add(struct library *library, const struct standings *standings,
                           const struct record *record);
void library_free(struct library *library);

/* game/ID.html and api/game/ID.json. `analysis` is the analyst's, or NULL. */
bool library_write_game(const struct listing *listing, const struct record *record,
                        const struct game_record sides[2], const char *analysis, struct frame frame,
                        struct error *err);

void library_show(struct library *library, const struct leaderboard *board, struct page *page);
void library_emit(const struct library *library, struct str *out); /* after library_show, newest first */
