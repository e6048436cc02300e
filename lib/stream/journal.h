/* A journal is an append-only log of finished work, which lets a killed program resume. A program opens its
 * journal, reads all the old entries with journal_next, and then appends an entry for each new piece of work.
 *
 * The file is JSONL, with three kinds of line:
 *     the header, first    {"journal_version":1,"program":...,"settings":{...}}
 *     an entry             any object; the program decides its members
 *     a charge             {"charge_version":1,"player":...,"dollars":...}
 *
 * A charge records money spent on a hosted model, so that a budget holds across reruns. journal_next adds up
 * the charges and does not return them. A last line with no newline was interrupted, and is removed. */
#pragma once

#include "base/json.h"

struct journal;

/* Opens or creates the file, and locks it; fails if another process has the lock. `settings` is a JSON object
 * with every setting that affects the results. An existing journal is refused if another program wrote it, or
 * if its settings differ (see settings_match; the defaults are empty). */
struct journal *journal_open(const char *path, const char *settings, struct error *err);
void journal_close(struct journal *journal); /* accepts NULL */

/* Returns a journal's settings without locking or changing the file. The result points into `doc`, which the
 * caller frees. It is absent if the file is missing or is not a journal; journal_open would give the
 * reason. */
struct json journal_peek_settings(const char *path, struct json_doc *doc);

/* Returns the next old entry, which is valid until the next call. The result is absent after the last entry,
 * and also on an error, which sets `err`. */
struct json journal_next(struct journal *journal, struct error *err);

long journal_line_number(const struct journal *journal); /* of the latest entry from journal_next */

/* Deletes the latest entry from journal_next, and everything after it, from the file. */
bool journal_truncate(struct journal *journal, struct error *err);

/* Appends an entry: one JSON object, with no newline. Call it only after the old entries have been read. The
 * entry survives a kill as soon as the call returns, and survives a power cut after the next journal_sync.
 * Appending calls journal_sync itself if the last sync was at least a second ago. */
bool journal_append(struct journal *journal, const char *entry, struct error *err);
bool journal_sync(struct journal *journal, struct error *err);

/* Returns the total, in dollars, of the charges that journal_next has read so far. */
double journal_old_charges(const struct journal *journal);

/* Appends a charge. Any thread may call it. */
bool journal_add_charge(struct journal *journal, const char *player, double dollars, struct error *err);

/* Compares stored settings with the current ones, and fails with the name of the first that differs. All
 * three arguments are JSON objects, and values are compared as text. A setting that either side lacks takes
 * its value from `defaults`, or else is null.
 *
 * To add a setting without breaking old files, leave its key out whenever it has the value that matches the
 * behaviour of earlier releases. */
bool settings_match(struct json stored, const char *current, const char *defaults, struct error *err);
