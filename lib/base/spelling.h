/* Help with text that people type or paste: no-break spaces, and "did you mean" suggestions. */
#pragma once

#include "base/str.h"

/* Replaces each no-break space (U+00A0), common in text copied from a web page, with an ordinary space. */
void replace_no_break_spaces(struct str *text);

/* Appends "; did you mean 'WORD'?" to the error's message if one of `words`, written "a|b|c", is close to
 * `typed`. A word is close if it is within two edits of `typed`, or contains it. Case is ignored. */
void suggest_spelling(struct error *err, const char *words, const char *typed);
