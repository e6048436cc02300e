/* Writes a search tree into a record, and reads it back. docs/studies.md#tree-grow describes the fields. */
#pragma once

#include "stream/record.h"
#include "tree/tree.h"

enum { TREE_VERSION = 1 };

/* Adds `tree_version`, `tree`, `snapshots` and `halt_rewards` to an open JSON object. The halt reward of step
 * t is the final tree's Q for the move that was best at step t. The fields take about 75 KB with the default
 * settings. */
void tree_emit(const struct tree *tree, struct str *out);

/* Reads the record's `tree`, and checks that it can be replayed. Overwrites `tree`, reusing its memory.
 * Returns false after setting record->bad. */
bool tree_read(struct record *record, struct tree *tree);
