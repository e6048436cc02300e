/* Where a filter's input waits for a second pass: a nameless file of entries, each a label and some bytes.
 * As with the filter itself, a failure ends the program. */
#pragma once

#include "base/str.h"

struct spool;

struct spool *spool_open(size_t label_size);
void spool_close(struct spool *spool);

void spool_put(struct spool *spool, const void *label, const struct str *bytes);
void spool_rewind(struct spool *spool);

/* Replaces the label and the bytes with the next entry's. False at the end. */
bool spool_next(struct spool *spool, void *label, struct str *bytes);
