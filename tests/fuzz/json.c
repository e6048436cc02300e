/* Fuzzes the JSON parser and writer. The parser must accept exactly what RFC 8259's grammar does, numbers
 * must equal strtod's, and values must survive being written and parsed again. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <math.h>
#include <pcre2.h>

#include "fuzz.h"
#include "stream/record.h"

static bool fits_grammar(const char *bytes, size_t length)
{
    static const char grammar[] =
        "\\A(?&value)\\z(?(DEFINE)"
        "(?<space>[ \\t\\r\\n]*+)"
        "(?<string>\"(?:[^\"\\\\\\x00-\\x1f]++|\\\\[\"\\\\/bfnrt]|\\\\u[0-9a-fA-F]{4})*+\")"
        "(?<number>-?(?:0|[1-9][0-9]*+)(?:\\.[0-9]++)?(?:[eE][-+]?[0-9]++)?)"
        "(?<array>\\[(?:(?&value)(?:,(?&value))*+|(?&space))\\])"
        "(?<member>(?&space)(?&string)(?&space):(?&value))"
        "(?<object>\\{(?:(?&member)(?:,(?&member))*+|(?&space))\\})"
        "(?<value>(?&space)(?>true|false|null|(?&number)|(?&string)|(?&array)|(?&object))"
        "(?&space)))";
    static pcre2_code *regex;
    static pcre2_match_data *match;
    if (!regex) {
        regex = pcre2_compile((PCRE2_SPTR)grammar, strlen(grammar), PCRE2_UTF, &(int){0}, &(size_t){0}, NULL);
        match = pcre2_match_data_create(1, NULL);
    }
    return pcre2_match(regex, (PCRE2_SPTR)bytes, length, 0, 0, match, NULL) >= 0;
}

static void check_number(struct json value)
{
    double want = strtod(json_source(value, &(int){0}), NULL), got;
    long whole;
    MUST(json_double(value, &got) ? got == want && !signbit(got) == !signbit(want) : isinf(want));
    MUST(!json_long(value, &whole) || (double)whole == want);
}

static void rewrite(struct json value, const char *key, struct str *out);

static void rewrite_object(struct json object, struct str *out)
{
    struct str name = {0};
    for (struct json key = json_first(object); key.doc; key = json_next(key)) {
        str_clear(&name);
        MUST(json_string(key, &name));
        bool has_nul = strlen(name.data) < name.length;
        struct json last = json_get(object, name.data);
        MUST(json_equals(key, name.data) == !has_nul);
        MUST(has_nul ||
             (last.index > key.index && json_equals((struct json){key.doc, last.index - 1}, name.data)));
        rewrite(json_value_of(key), name.data, out);
    }
    str_free(&name);
}

static void rewrite(struct json value, const char *key, struct str *out)
{
    struct str text = {0};
    if (json_type(value) == JSON_OBJECT) {
        emit_open(out, key, '{');
        rewrite_object(value, out);
        emit_close(out, '}');
    } else if (json_type(value) == JSON_ARRAY) {
        int count = 0;
        emit_open(out, key, '[');
        for (struct json item = json_first(value); item.doc; item = json_next(item), count++)
            rewrite(item, NULL, out);
        emit_close(out, ']');
        MUST(count == json_count(value));
    } else if (json_string(value, &text)) {
        char few[8];
        MUST(json_chars(value, few, sizeof few) ==
             (text.length < sizeof few && strlen(text.data) == text.length));
        emit_bytes(out, key, text.data, text.length);
    } else {
        if (json_type(value) == JSON_NUMBER)
            check_number(value);
        emit_copy(out, key, value);
    }
    str_free(&text);
}

static void check_rewriting(struct json_doc *doc)
{
    struct str once = {0}, twice = {0};
    rewrite(json_root(doc), NULL, &once);
    MUST(json_parse(doc, once.data, once.length, &(struct error){0}));
    rewrite(json_root(doc), NULL, &twice);
    MUST(same_text(&once, &twice));
    str_free(&once);
    str_free(&twice);
}

/* Any bytes must be writable as a valid JSON string. */
static void check_quoting(struct json_doc *doc, const char *bytes, size_t length)
{
    struct str quoted = {0}, again = {0};
    emit_bytes(&quoted, NULL, bytes, length);
    MUST(json_parse(doc, quoted.data, quoted.length, &(struct error){0}) &&
         json_string(json_root(doc), &again));
    MUST(strstr(quoted.data, "\\ufffd") || (again.length == length && !memcmp(again.data, bytes, length)));
    str_free(&quoted);
    str_free(&again);
}

/* A field that a filter adds must replace an input field of that name, even one spelled with escapes. */
static void check_record(struct json_doc *doc, const char *bytes, size_t length)
{
    struct record record = {0};
    struct str line = {0};
    str_append(&record.line, bytes, length);
    if (record_parse(&record)) {
        emit_string(&record.added, "move", "added");
        record_render(&record, &line);
        MUST(json_parse(doc, line.data, line.length, &(struct error){0}));
        for (struct json key = json_first(json_root(doc)); key.doc; key = json_next(key))
            MUST(json_equals(key, "move") ? json_equals(json_value_of(key), "added")
                                          : json_next(key).doc != NULL);
    }
    str_free(&line);
    record_free(&record);
}

void fuzz(char *bytes, size_t length)
{
    struct json_doc doc = {0};
    struct error err = {0};
    bool parsed = json_parse(&doc, bytes, length, &err);
    MUST(parsed || has_message(&err));
    MUST(strstr(err.message, "nesting deeper") || parsed == fits_grammar(bytes, length));
    if (parsed) {
        check_rewriting(&doc);
        check_record(&doc, bytes, length);
    }
    check_quoting(&doc, bytes, length);
    json_free(&doc);
}
