/* Checks on the files that a command's options name as outputs, made before any work. Each writer then checks
 * that a file which is already there is of its own kind. */
#pragma once

#include "base/options.h"

/* Fails if an output is a folder, cannot be written, or is a file that the command uses for something else:
 * an operand, the profile, another option's file, or a standard stream. */
bool outputs_check(const struct command *command, struct error *err);
