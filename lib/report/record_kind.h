/* A kind of record that report understands, and what the kinds share.
 * Each turns a group of its records into one JSON summary, and draws pages from such summaries alone. */
#pragma once

#include "render/chart.h"
#include "render/page.h"
#include "report/report.h"
#include "stats/estimate.h"

/* Is given the summaries of all the groups of one kind. */
typedef void show_function(struct page *page, const struct json *summaries, int count);

/* Another group of the same report. */
struct other_group {
    struct json summary;
    bool covered; /* some group's section has its figures, so a page gives it none of its own */
};

struct record_kind {
    const char *name;
    const char *const *identity; /* the fields that tell groups apart; NULL ends them */
    bool (*claims)(const struct record *record);

    /* A group is `size` bytes, zeroed at first. A record that `add` refuses leaves it as it was. */
    size_t size;
    bool (*add)(void *group, struct record *record, const struct report_settings *settings);
    void (*emit)(void *group, struct str *out); /* into an open object */
    void (*release)(void *group);

    /* Or NULL. Once every group is summed up, emits the value of one more member of this one's summary. */
    void (*relate)(const void *group, struct json summary, struct other_group *all, int count,
                   struct str *out);
    const char *relation; /* its key */

    show_function *show;
    show_function *show_appendix; /* or NULL: what a web page adds, after every kind's results */
};

extern const struct record_kind games_kind, puzzles_kind, moves_kind, training_kind, stops_kind, times_kind,
    positions_kind;

show_function show_games, show_puzzles, show_moves, show_examples, show_training, show_stops, show_times,
    show_positions;
const char *player_title(struct page *page, struct json summary);
const char *game_player_title(struct page *page, struct json who); /* of a game's record, or a summary */

const struct record_kind *report_kind_of(const struct record *record); /* NULL if none claims it */

/* Replaces `out` with an open object of the kind and the record's identity, spelled one way however the
 * record's writer escaped it. False after setting record->bad. */
bool report_identify(const struct record_kind *kind, struct record *record, struct str *out);

/* A field that is a number, or NAN if it is null or absent. False after setting record->bad. */
bool field_number(struct record *record, const char *field, double *value);
bool field_amount(struct record *record, const char *field, double *value); /* also, not negative */
bool member_amount(struct json object, const char *key, double *value, struct error *err);

/* Emits a string in one spelling, however its writer escaped it, and any other value as it is. */
void emit_respelled(struct str *out, const char *key, struct json value);

void emit_interval(struct str *out, const char *key, struct estimate estimate); /* {lower, upper}, or null */

/* Where a position counts. */
struct slice_key {
    uint64_t game; /* see position_group */
    uint8_t phase, split;
};

bool slice_key_read(struct record *record, struct position *position, struct slice_key *place);
int by_game(const void *left, const void *right); /* for qsort, of anything that begins with a place */

/* A part of a group: all of it, a phase or a split. */
struct slice {
    int phase, split; /* -1 for any */
};

static inline bool in_slice(struct slice_key place, struct slice slice)
{
    return (slice.phase < 0 || place.phase == slice.phase) && (slice.split < 0 || place.split == slice.split);
}

struct slice_counts {
    long positions[PHASE_COUNT][SPLIT_COUNT];
};

long slice_count(const struct slice_counts *census, struct slice slice);

/* Emits the whole group's figures, then `by_phase` and `by_split` with those of each part that is not empty.
 */
void emit_slices(const struct slice_counts *census,
                 void (*emit)(const void *group, struct slice, struct str *out), const void *group,
                 struct str *out);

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
