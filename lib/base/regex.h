/* Regular expressions over bytes, by PCRE2. Any thread may use them. */
#pragma once

#include <stdbool.h>

#include "base/str.h"

/* Declare it static: it is compiled at its first use, and never freed. */
struct regex {
    const char *pattern;
    void *code; /* private */
};

struct span {
    size_t begin, end;
};

enum { REGEX_GROUPS = 4 };

struct regex_match {
    struct span groups[REGEX_GROUPS]; /* 0 is the whole match; one that took no part is empty */
};

/* Finds the first match within that span of the text. ^ and $ match at the span's ends, and a lookbehind does
 * not see past them. `match` may be NULL; its spans count from the start of the text. */
bool regex_find(struct regex *regex, const char *text, struct span within, struct regex_match *match);

/* Replaces every match. `replacement` may have $1, and PCRE2's ${1:+if set:if not}. */
void regex_replace(struct regex *regex, const char *replacement, struct str *text);
