/* --config: an INI file with a section for each program and a key for each long option. */
#pragma once

#include "base/options.h"
#include "base/str.h"

/* Gets a setting as it was written, less its comment and outer spaces. `section` is "" before any header. */
typedef bool profile_visitor(void *context, const char *section, const char *key, const char *value,
                             struct error *err);

/* Visits each setting of `text`, which is overwritten. Only the syntax is checked; `path` is for messages. */
bool profile_parse(const char *path, struct str *text, profile_visitor *visit, void *context,
                   struct error *err);

/* Sets the options in the command's own section of command->config, and command->config_sum. */
bool profile_apply(struct command *command, struct error *err);
