/* Renders JSON summaries (report/record_kind.h) as sections of a text or HTML page. Each kind has its own
 * show_*.c, and show.c has their common helpers. The page owns every string that is returned here. */
#pragma once

#include "render/chart.h"
#include "render/page.h"
#include "stats/estimate.h"

/* Adds the sections for `count` summaries of one kind. */
typedef void show_function(struct page *page, const struct json *summaries, int count);

show_function show_games, show_puzzles, show_moves, show_examples, show_training, show_stops, show_times,
    show_positions;

/* The player's name for a heading, marked if the player is constrained to legal moves. */
const char *player_title(struct page *page, struct json summary);

/* The player's name with its selection and context. `summary` may also be a game's record. */
const char *game_player_title(struct page *page, struct json summary);

/* How to show one metric of a summary as a table row. A list of these ends with a NULL label. */
struct table_metric {
    const char *label, *key; /* the row's text, and the metric's key in the summary */
    enum unit unit;
    const char *chart_title; /* NULL if the metric has no chart */
};

/* Reads a metric, with its interval from the member `intervals`. Whatever is missing is NAN. */
struct estimate estimate_at(struct json figures, const char *key);

/* Converts a JSON list of [x, y] pairs to an array, which the caller frees. */
struct point *points_of(struct json pairs);

/* Makes a chart's bar, labelled with the estimate's value in `unit`. */
struct bar bar_for(struct page *page, const char *name, struct estimate estimate, enum unit unit);

/* Draws bars with intervals, and a dashed line at a random mover's value, `chance`, unless it is NAN. */
void chart_with_baseline(struct page *page, const struct table_metric *metric, double chance,
                         const struct bar *bars, int count);

/* Partitions the summaries into sets that agree in all of `keys` (NULL-terminated), and calls `show` for each
 * set. Returns the number of sets. */
int show_in_sets(struct page *page, const struct json *summaries, int count, const char *const *keys,
                 show_function *show);
