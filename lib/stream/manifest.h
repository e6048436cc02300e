/* Writes the manifest that --manifest asks for: one JSON object that records how a program's output was made.
 * docs/records.md lists its members. Programs reach this module through stream/filter.h. */
#pragma once

#include "base/options.h"

enum { MANIFEST_VERSION = 1 };

/* Fails if `path` is an existing file that is neither empty nor a manifest. Call it before doing any work. */
bool manifest_may_replace(const char *path, struct error *err);

/* Atomically writes the program's version, libraries, options, input files and peak memory, followed by the
 * members of `facts`. Here `facts` is a closed JSON object with at least one member. */
bool manifest_write(const char *path, const struct command *command, const char *facts, struct error *err);
