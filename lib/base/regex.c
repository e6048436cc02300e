#include "base/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <pthread.h>

#include "base/memory.h"

/* Returns the compiled pattern, compiling it on first use. */
static pcre2_code *compiled(struct regex *regex)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (!regex->code) {
        int error;
        PCRE2_SIZE offset;
        regex->code = pcre2_compile((PCRE2_SPTR)regex->pattern, PCRE2_ZERO_TERMINATED, PCRE2_DOLLAR_ENDONLY,
                                    &error, &offset, NULL);
        if (!regex->code)
            die("internal error: PCRE2's error %d at byte %zu of %s", error, offset, regex->pattern);
        pcre2_jit_compile(regex->code, PCRE2_JIT_COMPLETE);
    }
    pthread_mutex_unlock(&lock);
    return regex->code;
}

bool regex_find(struct regex *regex, const char *text, struct span within, struct regex_match *match)
{
    pcre2_match_data *data = pcre2_match_data_create(REGEX_GROUPS, NULL);
    if (!data)
        die("out of memory");
    int groups_set = pcre2_match(compiled(regex), (PCRE2_SPTR)text + within.begin, within.end - within.begin,
                                 0, 0, data, NULL);
    const PCRE2_SIZE *offsets = pcre2_get_ovector_pointer(data);
    for (int i = 0; match && groups_set > 0 && i < REGEX_GROUPS; i++, offsets += 2)
        match->groups[i] = i < groups_set && offsets[0] != PCRE2_UNSET
                               ? (struct span){within.begin + offsets[0], within.begin + offsets[1]}
                               : (struct span){0};
    pcre2_match_data_free(data);
    return groups_set > 0;
}

void regex_replace(struct regex *regex, const char *replacement, struct str *text)
{
    const uint32_t options = PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_EXTENDED |
                             PCRE2_SUBSTITUTE_UNSET_EMPTY | PCRE2_SUBSTITUTE_OVERFLOW_LENGTH;
    struct str out = {.length = text->length + 1};
    int status;
    do { /* when the result does not fit, out.length becomes the size that it needs */
        RESERVE(out.data, out.capacity, out.length);
        status = pcre2_substitute(compiled(regex), (PCRE2_SPTR)text->data, text->length, 0, options, NULL,
                                  NULL, (PCRE2_SPTR)replacement, PCRE2_ZERO_TERMINATED,
                                  (PCRE2_UCHAR *)out.data, &out.length);
    } while (status == PCRE2_ERROR_NOMEMORY && out.length > out.capacity && out.length != PCRE2_UNSET);
    if (status < 0) {
        str_free(&out);
        return;
    }
    str_free(text);
    *text = out;
}
