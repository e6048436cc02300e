/* An append-only log of finished work, which lets a killed program resume.
 *
 * The file is JSONL. Its first line is {"journal_version":1,"program":...,"settings":{...}}, and each other
 * line is an entry, an object of the owner's design. A last line with no newline is torn, and is dropped.
 * Any journal may also hold charges, {"charge_version":1,"player":...,"dollars":...}, which it sums itself.
 */
#pragma once

#include "base/json.h"

struct journal;

/* Opens or creates the file and locks it. `settings` is a JSON object of all that shapes the results; an
 * existing journal is refused, naming the setting, if its own differ. */
struct journal *journal_open(const char *path, const char *settings, struct error *err);
void journal_close(struct journal *journal);

/* Reads the settings of a journal without locking or changing the file, into `doc`, which the caller frees.
 * Absent if the file is missing or no journal; journal_open reports why. */
struct json journal_peek_settings(const char *path, struct json_doc *doc);

/* The next old entry, borrowed until the next call. Absent at the end, or if err is set. */
struct json journal_next(struct journal *journal, struct error *err);

long journal_line_number(const struct journal *journal); /* of that entry */

/* The dollars of the charges that journal_next has passed over; and a new charge, from any thread. */
double journal_old_charges(const struct journal *journal);
bool journal_add_charge(struct journal *journal, const char *player, double dollars, struct error *err);

/* Forgets the entry that journal_next last gave, and all after it. */
bool journal_truncate(struct journal *journal, struct error *err);

/* Adds an entry, once the old ones are read. It outlives a kill at once, and a power cut after the next
 * journal_sync, which appending does by itself each second. */
bool journal_append(struct journal *journal, const char *entry, struct error *err);
bool journal_sync(struct journal *journal, struct error *err);

/* Compares two objects of settings, and names the first that differs. A setting that either lacks has its
 * value in the object `defaults`, or else is null. So when a release adds a setting, it leaves the key out
 * while the setting has the value that earlier releases behaved as, and their files still resume. */
bool settings_match(struct json then, const char *now, const char *defaults, struct error *err);
