#include "base/emit.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

static bool is_plain_ascii(unsigned char c)
{
    return c >= ' ' && c < 0x80 && c != '"' && c != '\\';
}

/* Appends `text` as a JSON string. Runs of bytes that need no escape are copied in one piece; `copied` is the
 * offset at which the current run began. */
static void append_quoted(struct str *out, const char *text, size_t length)
{
    const unsigned char *bytes = (const unsigned char *)text;
    size_t copied = 0;
    str_putc(out, '"');
    for (size_t at = 0; at < length;) {
        if (is_plain_ascii(bytes[at])) {
            at++;
            continue;
        }
        utf8proc_int32_t code;
        long width = utf8proc_iterate(bytes + at, (long)(length - at), &code);
        if (width > 1) {
            at += width;
            continue;
        }
        str_append(out, text + copied, at - copied);
        if (width < 0)
            str_puts(out, "\\ufffd");
        else if (code >= ' ' || code == '\n')
            str_printf(out, "\\%c", code == '\n' ? 'n' : code);
        else
            str_printf(out, "\\u%04x", code);
        copied = ++at;
    }
    str_append(out, text + copied, length - copied);
    str_putc(out, '"');
}

/* Writes the comma and the key that precede a value. The last byte of `out` shows whether a comma is needed,
 * so there is no other state. A newline counts as a fresh start, which lets one string hold several JSONL
 * lines. */
static void begin_value(struct str *out, const char *key)
{
    char last = out->length ? out->data[out->length - 1] : '\n';
    if (last != '{' && last != '[' && last != '\n')
        str_putc(out, ',');
    if (key) {
        append_quoted(out, key, strlen(key));
        str_putc(out, ':');
    }
}

void emit_open(struct str *out, const char *key, char bracket)
{
    begin_value(out, key);
    str_putc(out, bracket);
}

void emit_close(struct str *out, char bracket)
{
    str_putc(out, bracket);
}

void emit_raw(struct str *out, const char *key, const char *json)
{
    begin_value(out, key);
    str_puts(out, json);
}

void emit_null(struct str *out, const char *key)
{
    emit_raw(out, key, "null");
}

void emit_bool(struct str *out, const char *key, bool value)
{
    emit_raw(out, key, value ? "true" : "false");
}

/* Writes the digits by hand: with str_printf, tokenize-pack executes 23% more instructions. */
void emit_long(struct str *out, const char *key, long value)
{
    char text[24], *end = text + sizeof text, *at = end;
    for (long rest = value; rest || at == end; rest /= 10)
        *--at = (char)('0' + labs(rest % 10));
    if (value < 0)
        *--at = '-';
    begin_value(out, key);
    str_append(out, at, end - at);
}

void emit_double(struct str *out, const char *key, double value)
{
    begin_value(out, key);
    if (isfinite(value))
        str_printf(out, "%.9g", value);
    else
        str_puts(out, "null");
}

void emit_bytes(struct str *out, const char *key, const char *value, size_t length)
{
    begin_value(out, key);
    append_quoted(out, value ? value : "", length);
}

void emit_string(struct str *out, const char *key, const char *value)
{
    if (value)
        emit_bytes(out, key, value, strlen(value));
    else
        emit_null(out, key);
}

void emit_copy(struct str *out, const char *key, struct json value)
{
    emit_raw(out, key, value.doc ? "" : "null");
    int length;
    const char *source = json_source(value, &length);
    for (int i = 0; i < length; i++)
        if (source[i] != '\n' && source[i] != '\r') /* valid JSON has these only between tokens */
            str_putc(out, source[i]);
}
