/* Text as people type and paste it. */
#pragma once

#include "base/str.h"

/* Makes each no-break space a plain one. */
void replace_no_break_spaces(struct str *text);

/* Ends err's message with "; did you mean 'WORD'?" if one of "a|b|c" is close to what was typed. */
void suggest_spelling(struct error *err, const char *words, const char *typed);
