/* Two runs on the same positions or the same schedule of games, and how they differ. */
#pragma once

#include "report/report.h"

/* The names of the two files are borrowed. The intervals of `comparisons` such calls hold together. */
struct comparison *compare_new(const char *a, const char *b, struct report_settings settings,
                               long comparisons);
void compare_free(struct comparison *comparison);

/* Adds a record of run 0 or run 1. A bad record sets record->bad, and leaves the comparison as it was.
 * One that makes the runs incomparable sets err. False after either. */
bool compare_add(struct comparison *comparison, int run, struct record *record, struct error *err);

/* Pairs the records, and appends JSON or text to `out`. Call it once, last. */
bool compare_write(struct comparison *comparison, enum format format, struct str *out, struct error *err);
