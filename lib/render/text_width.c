#include "render/text_width.h"

#include <string.h>
#include <utf8proc.h>

#include "base/memory.h"

int next_character(const char *text, int32_t *code)
{
    return MAX(1, (int)utf8proc_iterate((const utf8proc_uint8_t *)text, -1, code));
}

int text_width(const char *text)
{
    int width = 0;
    for (utf8proc_int32_t code; *text; width += utf8proc_charwidth(code))
        text += next_character(text, &code);
    return width;
}

int text_wrap_line(struct str *out, const char **text, int width)
{
    const char *start = *text, *end = start, *break_at = NULL;
    int used = 0, used_at_break = 0;
    while (*end) {
        utf8proc_int32_t code;
        int length = next_character(end, &code);
        if (code == ' ' && end > start)
            break_at = end, used_at_break = used;
        if (used + utf8proc_charwidth(code) > width && end > start)
            break;
        end += length;
        used += utf8proc_charwidth(code);
        if ((code == '/' || code == ',' || code == ':') && (*end < '0' || *end > '9'))
            break_at = end, used_at_break = used;
    }
    if (*end && break_at)
        end = break_at, used = used_at_break;
    str_append(out, start, end - start);
    *text = end + strspn(end, " ");
    return used;
}
