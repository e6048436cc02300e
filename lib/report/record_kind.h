/* A kind of record that report understands, and what the kinds share.
 * Each turns a group of its records into one JSON summary, and draws pages from such summaries alone. */
#pragma once

#include "report/record_fields.h"
#include "report/report.h"
#include "report/show.h"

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

const struct record_kind *report_kind_of(const struct record *record); /* NULL if none claims it */

/* Replaces `out` with an open object of the kind and the record's identity, spelled one way however the
 * record's writer escaped it. False after setting record->bad. */
bool report_identify(const struct record_kind *kind, struct record *record, struct str *out);
