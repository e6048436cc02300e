/* The site's games: an HTML page and a JSON file for each game, and the list of all games in both formats. */
#pragma once

#include "arena/leaderboard.h"
#include "site/page_layout.h"

/* What the list of games needs from one game. */
struct game_entry {
    char id[101];                         /* names the game's files */
    char created_at[40], termination[64]; /* "" if unknown */
    size_t index;                         /* among the listed games, in input order */
    int plies;
    long illegal[2]; /* illegal answers, by colour */
    struct game_result game;
};

/* Start from a zeroed struct. */
struct game_pages {
    struct game_entry *entries;
    size_t count, capacity;
    void *ids; /* a tsearch tree of the ids in use */
};

/* Lists the game that standings_add has just added from this record, and returns a copy of its entry. The id
 * is the record's game_id. It is game-N instead if that is missing, too long, already used in any letter
 * case, or has characters other than letters, digits, _ and -. */
struct game_entry game_pages_add(struct game_pages *pages, const struct standings *standings,
                                 const struct record *record);
void game_pages_free(struct game_pages *pages);

/* Writes game/ID.html and api/game/ID.json. `sides` is the record as read from each colour's side, and
 * `analysis` is the JSON from analysis_annotate, or NULL. Threads may call this at the same time. */
bool game_pages_write_game(const struct game_entry *entry, const struct record *record,
                           const struct game_record sides[2], const char *analysis, struct page_layout layout,
                           struct error *err);

/* Sorts the entries, newest first, and writes them as the table of games.html. */
void game_pages_show(struct game_pages *pages, const struct leaderboard *board, struct page *page);

/* Appends the entries as a JSON array. Call game_pages_show first, which sorts them. */
void game_pages_emit(const struct game_pages *pages, struct str *out);
