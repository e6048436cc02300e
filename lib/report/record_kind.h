/* The interface between report and each kind of record that it understands: moves, games, puzzles and so on.
 *
 * A kind works in two steps. It accumulates a group of records and emits them as one JSON object, the
 * summary (moves.c, games.c, ...). Text and HTML are then rendered from the summaries alone (show_moves.c,
 * show_games.c, ...), so all three formats give the same numbers. report.c has the list of kinds. */
#pragma once

#include "report/record_fields.h"
#include "report/report.h"
#include "report/show.h"

/* A group of the same report, as emit_related sees it. */
struct other_group {
    struct json summary;
    bool hidden; /* set this if another section shows the group's results; it then gets no section itself */
};

struct record_kind {
    const char *name;            /* the value of `kind` in a summary */
    const char *const *identity; /* the fields in which the records of a group agree; NULL-terminated */
    bool (*accepts)(const struct record *record); /* whether the record is of this kind */

    /* A group's state is `size` bytes, which report allocates, zeroes and frees. */
    size_t size;

    /* For a bad record, sets record->bad, leaves the group unchanged and returns false. */
    bool (*add)(void *group, struct record *record, const struct report_settings *settings);
    void (*emit)(void *group, struct str *out); /* emits the summary's members into an open object */
    void (*release)(void *group);               /* frees what the state points to */

    /* Optional. Runs once every group has a summary, and emits a value that depends on the other groups.
     * That value is added to this group's summary under `related_key`. */
    void (*emit_related)(const void *group, struct json summary, struct other_group *all, int count,
                         struct str *out);
    const char *related_key;

    show_function *show;
    show_function *show_appendix; /* optional: an HTML section that follows the results of all kinds */
};

extern const struct record_kind games_kind, puzzles_kind, moves_kind, training_kind, stops_kind, times_kind,
    positions_kind;

/* Returns the first kind that accepts the record, or NULL. */
const struct record_kind *report_kind_of(const struct record *record);

/* Overwrites `out` with an open JSON object of the kind's name and the record's identity fields. The text is
 * canonical, so equal identities give equal bytes. For a bad record, sets record->bad and returns false. */
bool report_identify(const struct record_kind *kind, struct record *record, struct str *out);
