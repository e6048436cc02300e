/* Chess notation as word processors, books and chat models print it: long dashes, figurines and the times
 * sign. */
#pragma once

#include <stddef.h>

/* If the text begins with such a character, sets *ascii to its plain form and returns its width in bytes.
 * Otherwise returns 0. A dash is '-', a figurine of either colour is its piece's English capital, and the
 * times sign is 'x'. The text is UTF-8, but the two dashes of Windows-1252 are known too. */
size_t typographic_char(const char *text, const char *end, char *ascii);
