/* Sorts a stream of records into groups by their fingerprints, and sums each group up. */
#pragma once

#include "chess/position.h"

enum { REPORT_MAX_GROUPS = 1000 };

#define FORMAT_WORDS "json|text|html"
enum format { FORMAT_JSON, FORMAT_TEXT, FORMAT_HTML };

struct report_settings {
    int target;      /* an enum target: what the memorisation check compares a move with */
    bool keep_games; /* for a web page to step through */

    struct replays *replays; /* set by report_new: where they are kept, or NULL */
};

struct report *report_new(struct report_settings settings);
void report_free(struct report *report);

/* False after setting record->bad; the report is then as it was. */
bool report_add(struct report *report, struct record *record);

bool report_add_manifest(struct report *report, const char *path, struct error *err);

/* Appends the report to `out`, and returns the number of groups. Call it once, last. */
int report_write(struct report *report, enum format format, struct str *out);
