#include "render/html.h"

#include <string.h>

void html_escape(struct str *out, const char *text)
{
    for (; *text; text++)
        if (strchr("&<>\"'", *text))
            str_printf(out, "&#%d;", *text);
        else
            str_putc(out, *text);
}

void html_element(struct str *out, const char *tag, const char *attributes, const char *text)
{
    str_printf(out, "<%s%s%s>", tag, *attributes ? " " : "", attributes);
    html_escape(out, text);
    str_printf(out, "</%s>", tag);
}

void html_attribute(struct str *out, const char *name, const char *value)
{
    if (!value)
        return;
    str_printf(out, " %s=\"", name);
    html_escape(out, value);
    str_putc(out, '"');
}

void html_link(struct str *out, const char *target, const char *text)
{
    str_puts(out, target ? "<a" : "");
    html_attribute(out, "href", target);
    str_puts(out, target ? ">" : "");
    html_escape(out, text);
    str_puts(out, target ? "</a>" : "");
}
