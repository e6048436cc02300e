#include "merge/markdown.h"

#include <ctype.h>
#include <string.h>

/* Tells whether the character at `p` can be written without escaping. An underscore is safe only inside a
 * word, and a colon only if it does not make a URL, which would become a link. */
static bool is_safe(const char *p, const char *begin)
{
    unsigned char c = *p;
    if (c == '_')
        return p > begin && isalnum((unsigned char)p[-1]) && isalnum((unsigned char)p[1]);
    return !ispunct(c) || strchr("-+./=,;()'\"%?", c) || (c == ':' && p[1] != '/');
}

/* If an absolute path starts at `p`, returns the start of its last component; otherwise returns `p`. A model
 * card is published, and a player's name may hold a path on the user's machine, alone or as in
 * "search:stockfish,stop=/home/me/rule". */
static const char *skip_folders(const char *p, const char *begin)
{
    if (*p != '/' || (p > begin && p[-1] != '='))
        return p;
    size_t length = strcspn(p, ",");
    while (length > 1 && p[length - 1] == '/')
        length--;
    return length > 1 ? (const char *)memrchr(p, '/', length) + 1 : p;
}

void markdown_value(struct str *out, struct json value)
{
    long whole;
    double real;
    struct str text = {0};
    if (json_long(value, &whole)) {
        str_printf(&text, "%ld", whole);
    } else if (json_double(value, &real)) {
        str_printf(&text, "%.6g", real);
    } else if (json_present(value) && !json_string(value, &text)) {
        int length;
        const char *source = json_source(value, &length);
        str_append(&text, source, length);
    }
    for (size_t i = 0; i < text.length; i++) {
        i = skip_folders(text.data + i, text.data) - text.data;
        if (iscntrl((unsigned char)text.data[i]))
            str_putc(out, ' ');
        else if (is_safe(text.data + i, text.data))
            str_putc(out, text.data[i]);
        else
            str_printf(out, "&#%d;", text.data[i]);
    }
    str_free(&text);
}

void markdown_row(struct str *out, const char *name, struct json value)
{
    if (!json_present(value))
        return;
    str_printf(out, "| %s | ", name);
    markdown_value(out, value);
    str_puts(out, " |\n");
}

void markdown_block(struct str *out, const char *text)
{
    struct str fence = {0};
    for (str_puts(&fence, "```"); strstr(text, fence.data);)
        str_putc(&fence, '`');
    str_printf(out, "%stext\n%s\n%s\n\n", fence.data, text, fence.data);
    str_free(&fence);
}
