/* The site's games: a page and a JSON file for each, and the list of them all. */
#pragma once

#include "arena/leaderboard.h"
#include "site/page_layout.h"

struct game_entry {
    char id[101];
    char created_at[40], termination[64]; /* "" if unknown */
    size_t place;                         /* in the input */
    int plies;
    long illegal[2];
    struct game_result game;
};

struct game_pages { /* zeroed at first */
    struct game_entry *listings;
    size_t count, capacity;
    void *ids;
};

/* Lists the game that the standings have just taken from this record, under an id that is safe in a path. */
struct game_entry game_pages_add(struct game_pages *library, const struct standings *standings,
                                 const struct record *record);
void game_pages_free(struct game_pages *library);

/* game/ID.html and api/game/ID.json. `analysis` is the analyst's, or NULL. */
bool game_pages_write_game(const struct game_entry *listing, const struct record *record,
                           const struct game_record sides[2], const char *analysis, struct page_layout frame,
                           struct error *err);

void game_pages_show(struct game_pages *library, const struct leaderboard *board, struct page *page);
void game_pages_emit(const struct game_pages *library,
                     struct str *out); /* after game_pages_show, newest first */
