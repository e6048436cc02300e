/* A temporary file with no name, where input waits for a second pass. All writes come before any read.
 * A spool holds either plain bytes, which are read by offset, or entries, which are read in order. */
#pragma once

#include "base/str.h"

struct spool;

/* A NULL `folder` means $TMPDIR, else /var/tmp. */
struct spool *spool_create(const char *folder, struct error *err);
void spool_close(struct spool *spool); /* accepts NULL */

/* A failed write is remembered, and both spool_check and spool_flush report it. */
void spool_write(struct spool *spool, const void *bytes, size_t length);
long spool_size(const struct spool *spool); /* the offset of the next write */
bool spool_check(const struct spool *spool, struct error *err);
bool spool_flush(struct spool *spool, struct error *err); /* between the last write and the first read */

bool spool_read(const struct spool *spool, long offset, void *bytes, size_t length, struct error *err);

/* ---- Entries, each a label and some bytes. As with the filter itself, a failure ends the program. ---- */

struct spool *spool_open(size_t label_size); /* in the default folder */
void spool_put(struct spool *spool, const void *label, const struct str *bytes);
void spool_rewind(struct spool *spool);

/* Replaces the label and the bytes with the next entry's. False at the end. */
bool spool_next(struct spool *spool, void *label, struct str *bytes);
