/* The manifest: one JSON object that says how a program's output came about. */
#pragma once

#include "base/options.h"

enum { MANIFEST_VERSION = 1 };

/* Fails now if the manifest could not be written later, after hours of work. */
bool manifest_check_path(const char *path, struct error *err);

/* `facts` is a JSON object; its members follow the program's version, options and libraries. */
bool manifest_write(const char *path, const struct command *command, const char *facts, struct error *err);
