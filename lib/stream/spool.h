/* A spool is a temporary file that holds input for a second pass, since a pipe cannot be read twice. The file
 * has no name, so it disappears even if the program is killed. All writes must come before the first read.
 *
 * There are two interfaces, and a spool uses only one: raw bytes that are read back by offset, or entries
 * that are read back in order. */
#pragma once

#include "base/str.h"

struct spool;

void spool_close(struct spool *spool); /* for both kinds of spool; accepts NULL */

/* ---- Raw bytes ---- */

/* Creates a spool in `folder`. NULL means the default folder: $TMPDIR, or else /var/tmp. */
struct spool *spool_create(const char *folder, struct error *err);

/* Appends bytes. A failed write is remembered, and both spool_check and spool_flush report it. */
void spool_write(struct spool *spool, const void *bytes, size_t length);
long spool_size(const struct spool *spool); /* the offset of the next write */
bool spool_check(const struct spool *spool, struct error *err);
bool spool_flush(struct spool *spool, struct error *err); /* call it after the last write */

/* Reads exactly `length` bytes from `offset`. */
bool spool_read(const struct spool *spool, long offset, void *bytes, size_t length, struct error *err);

/* ---- Entries. A failure in these functions ends the program. ---- */

/* Creates a spool in the default folder. Each entry will be a label, which is a caller's struct of
 * `label_size` bytes, and a string. */
struct spool *spool_create_for_entries(size_t label_size);

void spool_put(struct spool *spool, const void *label, const struct str *bytes);
void spool_rewind(struct spool *spool); /* call it before each pass over the entries */

/* Overwrites `label` and `bytes` with the next entry. Returns false after the last entry. */
bool spool_next(struct spool *spool, void *label, struct str *bytes);
