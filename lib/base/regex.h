/* Regular expressions, using PCRE2. They match bytes, not Unicode characters. All functions are
 * thread-safe. */
#pragma once

#include <stdbool.h>

#include "base/str.h"

/* Declare each as a static variable, and set only `pattern`. The pattern is compiled on first use and never
 * freed. Patterns are constants of the program, so an invalid pattern is a fatal internal error. */
struct regex {
    const char *pattern;
    void *code; /* private */
};

/* The bytes of a text from offset `begin` up to, but not including, `end`. */
struct span {
    size_t begin, end;
};

enum { REGEX_GROUPS = 4 }; /* the whole match, and at most three capture groups */

struct regex_match {
    struct span groups[REGEX_GROUPS]; /* 0 is the whole match; a group that did not match is empty */
};

/* Finds the first match in the span `within` of the text. ^ and $ match at the span's ends, and a lookbehind
 * cannot see outside the span. `match` may be NULL; its offsets count from the start of the whole text. */
bool regex_find(struct regex *regex, const char *text, struct span within, struct regex_match *match);

/* Replaces every match in `text`. `replacement` may use $1, and PCRE2's ${1:+if set:if unset}. A text that
 * exceeds PCRE2's limits, such as thousands of nested braces, is left unchanged. */
void regex_replace(struct regex *regex, const char *replacement, struct str *text);
