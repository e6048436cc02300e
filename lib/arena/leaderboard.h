/* The players in order, as records and as a table. docs/arena.md has the fields. */
#pragma once

#include "arena/ratings.h"
#include "render/page.h"

#define SORT_WORDS "rating|legal|cost"
enum sort { SORT_RATING, SORT_LEGAL, SORT_COST };

struct leaderboard_settings {
    int system, sort;
    const char *scale; /* or NULL */
    long min_games;
};

// clang-format off
#define OPT_SCALE(p) OPT_STRING("scale", p, "NAME", "fix the anchors of this scale (default: the one with most games)")
#define OPT_LEADERBOARD(s) \
    OPT_CHOICE("system", &(s)->system, SYSTEM_WORDS, "game by game, or one fit to all the games in any order"), \
    OPT_SCALE(&(s)->scale), \
    OPT_CHOICE("sort", &(s)->sort, SORT_WORDS, "highest first: the rating, the legal rate or the cost a game"), \
    OPT_LONG("min-games", &(s)->min_games, 0, 1e9, "leave out the players with fewer")
// clang-format on

struct leaderboard_row {
    const struct rated_player *contestant;
    char *label;                              /* its name, and its fingerprint if another has that name */
    double lower, upper, fide, cost_per_game; /* each may be NAN */
};

struct leaderboard {
    struct leaderboard_settings settings; /* with the scale that was chosen */
    const struct standings *standings;
    struct leaderboard_row *rows; /* of every contestant */
    int count;
};

/* Rates the standings, which must outlive it. */
bool leaderboard_make(struct leaderboard *board, struct standings *standings,
                      const struct leaderboard_settings *settings, struct error *err);
void leaderboard_free(struct leaderboard *board);

/* Each row with enough games, and then `separator`. Returns their number. */
int leaderboard_emit(const struct leaderboard *board, const char *separator, struct str *out);

/* In HTML a name links to games.html. */
int leaderboard_show(const struct leaderboard *board, struct page *page);
const char *leaderboard_marks(struct page *page,
                              const struct rated_player *contestant); /* by its name; or NULL */

static inline bool row_is_shown(const struct leaderboard *board, const struct leaderboard_row *row)
{
    return rated_player_games(row->contestant) >= board->settings.min_games;
}
