#include "base/spelling.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"

enum { LONGEST_WORD = 63, EDIT_COST = 2, SUBSTRING_COST = 3, TOO_FAR = 3 * EDIT_COST };

void replace_no_break_spaces(struct str *text)
{
    char *out = memchr(text->data, '\xc2', text->length);
    if (!out)
        return;
    for (const char *at = out; at < text->data + text->length; at++)
        *out++ = at[0] == '\xc2' && at[1] == '\xa0' ? (at++, ' ') : *at;
    *out = '\0';
    text->length = out - text->data;
}

struct word {
    char text[LONGEST_WORD + 1];
};

/* Converts to lower case, and replaces underscores and spaces with hyphens. */
static struct word normalised(const char *text, size_t length)
{
    struct word word = {0};
    for (size_t i = 0; i < MIN(length, LONGEST_WORD); i++)
        word.text[i] = text[i] == '_' || text[i] == ' ' ? '-' : tolower((unsigned char)text[i]);
    return word;
}

/* The Levenshtein distance, keeping one row of the table at a time. */
static int edit_distance(const char *a, const char *b)
{
    int row[LONGEST_WORD + 1] = {0}, n = (int)strlen(b);
    for (int j = 0; j <= n; j++)
        row[j] = j;
    for (; *a; a++)
        for (int j = 1, diagonal = row[0]++; j <= n; j++) {
            int replace = diagonal + (*a != b[j - 1]);
            diagonal = row[j];
            row[j] = MIN(replace, 1 + MIN(row[j], row[j - 1]));
        }
    return row[n];
}

/* A substring of three or more characters, such as "rate" for "learning-rate", ranks between one edit and
 * two. */
static int distance(struct word typed, struct word word)
{
    int edits = EDIT_COST * edit_distance(typed.text, word.text);
    return strlen(typed.text) > 2 && strstr(word.text, typed.text) ? MIN(edits, SUBSTRING_COST) : edits;
}

void suggest_spelling(struct error *err, const char *words, const char *typed)
{
    const char *nearest = NULL;
    for (int least_cost = TOO_FAR, length; *words; words += length + !!words[length]) {
        length = (int)strcspn(words, "|");
        int cost = distance(normalised(typed, strlen(typed)), normalised(words, length));
        if (cost < least_cost)
            least_cost = cost, nearest = words;
    }
    if (nearest)
        error_append(err, "; did you mean '%.*s'?", (int)strcspn(nearest, "|"), nearest);
}
