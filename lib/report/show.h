#pragma once

#include "render/chart.h"
#include "render/page.h"
#include "stats/estimate.h"

/* Is given the summaries of all the groups of one kind. */
typedef void show_function(struct page *page, const struct json *summaries, int count);

show_function show_games, show_puzzles, show_moves, show_examples, show_training, show_stops, show_times,
    show_positions;
const char *player_title(struct page *page, struct json summary);
const char *game_player_title(struct page *page, struct json who); /* of a game's record, or a summary */

/* A figure of a summary, as a table's row shows it. */
struct table_metric {
    const char *label, *key; /* a NULL label ends a list */
    enum unit unit;
    const char *chart_title; /* if it has a chart */
};

struct estimate estimate_at(struct json figures, const char *key); /* a figure, with its interval */

struct point *points_of(struct json pairs); /* of a list of [x, y]; the caller frees them */
struct bar bar_for(struct page *page, const char *name, struct estimate estimate, enum unit unit);
void chart_against_chance(struct page *page, const struct table_metric *metric, double chance,
                          const struct bar *bars, int count);

/* Shows together the summaries that agree in all of `keys`, which NULL ends. Returns the number of sets. */
int show_alike(struct page *page, const struct json *summaries, int count, const char *const *keys,
               show_function *show);
