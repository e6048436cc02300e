/* Reads a profile: the INI file that --config names, with a section for each program and a key for each
 * option.
 *
 *     [lora-train]
 *     learning-rate = 1e-3    ; a comment
 *
 * Sections and keys are case-insensitive, but a repeated key must be spelled the same way each time. Lines
 * end with LF, CRLF or CR. For numbers, sizes, flags and choices, quotes and a trailing " # comment" are
 * dropped. A text value keeps both, since a path or a title may contain them, and the user gets a note. */
#pragma once

#include "base/options.h"
#include "base/str.h"

/* Receives one setting as it was written, without its ; comment and surrounding spaces. `section` is ""
 * before the first [section] line. Returning false stops the parse. */
typedef bool profile_visitor(void *context, const char *section, const char *key, const char *value,
                             struct error *err);

/* Calls `visit` for each setting in `text`, in order, and overwrites `text` in doing so. Only the syntax is
 * checked. `path` is used in messages. */
bool profile_parse(const char *path, struct str *text, profile_visitor *visit, void *context,
                   struct error *err);

/* Reads the file command->config, sets the options in the command's own section, and records the file's
 * checksum in command->config_sum. A section that names no program is an error, as is an unknown key in the
 * command's section. Other programs' keys are not checked. */
bool profile_apply(struct command *command, struct error *err);
