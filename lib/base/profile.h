/* --config: an INI file with a section for each program and a key for each long option. */
#pragma once

#include "base/options.h"

/* Sets the options in the command's own section of command->config, and command->config_sum. */
bool profile_apply(struct command *command, struct error *err);
