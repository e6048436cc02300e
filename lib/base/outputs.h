/* Checks a command's output files (its OPT_OUTPUT options) before any work is done, so that a mistyped path
 * neither destroys an input nor wastes a long run. Each writer separately checks that an existing file is of
 * the kind that it writes; manifest_may_replace is an example. */
#pragma once

#include "base/options.h"

/* Fails if an output is a folder, cannot be written, or is a file that the command also uses for something
 * else: an input, the profile, another option's file, stdin, stdout or stderr. Another option is taken to
 * name a file if its value_name is FILE, DIR or PATH. */
bool outputs_check(const struct command *command, struct error *err);
