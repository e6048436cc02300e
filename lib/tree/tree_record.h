/* Trees in records. docs/metacontrol.md describes the fields. */
#pragma once

#include "stream/record.h"
#include "tree/tree.h"

enum { TREE_VERSION = 1 };

/* Emits `tree_version`, `tree`, `snapshots` and `halt_rewards` into an open object. */
void tree_emit(const struct tree *tree, struct str *out);

/* Reads `tree`, and checks that it can be replayed. Reuses the tree's memory. False after setting
 * record->bad.
 */
bool tree_read(struct record *record, struct tree *tree);
