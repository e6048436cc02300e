/* The core of the compare program: a paired comparison of two runs, A and B, on the same positions, puzzles
 * or schedule of games.
 *
 * Each record of A is paired with the matching record of B, and each metric gets the difference B - A with a
 * confidence interval (stats/paired.h). Pairing cancels the variation between positions, so it can separate
 * two players whose own intervals overlap. */
#pragma once

#include "report/report.h"

/* `a` and `b` are the file names for messages and output, and must outlive the comparison. Each interval has
 * the level 1 - 0.05 / comparisons (the Bonferroni correction). */
struct comparison *compare_new(const char *a, const char *b, struct report_settings settings,
                               long comparisons);
void compare_free(struct comparison *comparison);

/* Adds a record to run A (0) or B (1). There are two ways to fail, and both return false. A bad record sets
 * record->bad and changes nothing, so the caller may skip it. A record that makes the runs incomparable, such
 * as one from a second player, sets `err`. */
bool compare_add(struct comparison *comparison, int run, struct record *record, struct error *err);

/* Pairs the records, and appends JSON or text to `out`. Fails if the runs do not match. Call this once, after
 * all records have been added. */
bool compare_write(struct comparison *comparison, enum format format, struct str *out, struct error *err);
