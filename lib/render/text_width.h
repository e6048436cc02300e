/* Measures and wraps text for a terminal. The text must be valid UTF-8, and widths are in terminal columns,
 * so a wide character counts as 2 and a combining character as 0. */
#pragma once

#include <stdint.h>

#include "base/str.h"

/* Decodes the first character of `text` into *code, and returns its length in bytes. */
int next_character(const char *text, int32_t *code);

int text_width(const char *text);

/* Appends as much of *text as fits in `width` columns, and at least one character. It prefers to break at a
 * space, or after a / , or : that no digit follows. Advances *text, and returns the columns used. */
int text_wrap_line(struct str *out, const char **text, int width);
