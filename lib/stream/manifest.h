/* The manifest: one JSON object that says how a program's output came about. */
#pragma once

#include "base/options.h"

enum { MANIFEST_VERSION = 1 };

/* Fails if a file is there that is neither empty nor a manifest. Ask before any work. */
bool manifest_may_replace(const char *path, struct error *err);

/* `facts` is a JSON object; its members follow the program's version, options and libraries. */
bool manifest_write(const char *path, const struct command *command, const char *facts, struct error *err);
