/* Converts the non-ASCII characters in typeset chess notation: long dashes, figurines and the times sign.
 * Word processors, books and chat models all produce them. */
#pragma once

#include <stddef.h>

/* If the text begins with such a character, sets *ascii to its ASCII form and returns its length in bytes.
 * Otherwise returns 0. A dash becomes '-', a figurine of either colour becomes the piece's English capital
 * letter, and the times sign becomes 'x'. The text is UTF-8, but the two dashes of Windows-1252 are accepted
 * too. */
size_t typographic_char(const char *text, const char *end, char *ascii);
