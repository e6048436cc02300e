/* Valid UTF-8, measured in a terminal's columns. */
#pragma once

#include <stdint.h>

#include "base/str.h"

int next_character(const char *text, int32_t *code); /* returns its length in bytes */
int text_width(const char *text);

/* Appends as much of *text as fits in `width` columns, breaking after a space or a mark if it can. Moves
 * *text on, and returns the columns used. */
int text_line(struct str *out, const char **text, int width);
