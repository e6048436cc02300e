/* Parsing has two passes. The jsmn library splits the text into an array of tokens, in document order, in
 * which an object's key is directly followed by its value. jsmn checks little of what lies between tokens, so
 * a second pass validates them against the JSON grammar. */
#include "base/json.h"

#include <limits.h>
#include <math.h>
#include <string.h>
#include <utf8proc.h>

#define JSMN_STATIC
#define JSMN_STRICT
#define JSMN_PARENT_LINKS /* without parent links, parsing is quadratic */
#include <jsmn.h>

#include "base/file.h"
#include "base/memory.h"

/* The validation pass reuses each token's `parent` field for the index of its next sibling, or 0 if it is
 * last. */
struct json_token {
    jsmntok_t jsmn;
};
#define next_sibling parent

static const char too_deep[] = "nesting deeper than 200 levels";

struct validator {
    const char *text;
    jsmntok_t *tokens;
    int count, index;    /* the number of tokens, and the next to be checked */
    int at;              /* the offset of the next byte */
    bool printable;      /* the text is all printable ASCII, so strings need no further checks */
    const char *problem; /* the message, should validation fail */
};

static const jsmntok_t *token_of(struct json value)
{
    return &value.doc->tokens[value.index].jsmn;
}

static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static void skip_space(struct validator *v)
{
    while (is_space(v->text[v->at]))
        v->at++;
}

/* Skips white space, then consumes the character `c`. Returns false if another character is there. */
static bool take(struct validator *v, char c)
{
    if (v->text[v->at] != c)
        skip_space(v);
    return v->text[v->at] == c && ++v->at;
}

static bool take_digits(const char **p)
{
    const char *start = *p;
    while (**p >= '0' && **p <= '9')
        ++*p;
    return *p > start;
}

/* Returns whether the token is exactly true, false, null or a JSON number. */
static bool is_primitive(const char *p, int length)
{
    const char *end = p + length;
    if (*p == 't' || *p == 'n' || *p == 'f') {
        const char *word = *p == 't' ? "true" : *p == 'n' ? "null" : "false";
        return length == (int)strlen(word) && !memcmp(p, word, length);
    }
    p += *p == '-';
    if (*p == '0')
        p++;
    else if (!take_digits(&p))
        return false;
    if (*p == '.' && (p++, !take_digits(&p)))
        return false;
    if ((*p == 'e' || *p == 'E') && (p += 1 + (p[1] == '+' || p[1] == '-'), !take_digits(&p)))
        return false;
    return p == end;
}

/* The cast makes bytes above 127 negative, so one comparison finds both control characters and non-ASCII
 * bytes. */
static bool is_printable(const char *text, size_t length)
{
    unsigned char others = 0;
#pragma omp simd reduction(| : others)
    for (size_t i = 0; i < length; i++)
        others |= (signed char)text[i] < ' ';
    return !others;
}

/* Checks that the string is UTF-8 with no control characters. jsmn has already checked its escapes. */
static bool validate_string(struct validator *v, int end)
{
    const unsigned char *text = (const unsigned char *)v->text;
    int at = v->at + 1;
    while (!v->printable && at < end) {
        utf8proc_int32_t code = text[at];
        int width = code < 0x80 ? 1 : (int)utf8proc_iterate(text + at, end - at, &code);
        if (width < 0 || code < ' ') {
            v->problem = width < 0 ? "text that is not UTF-8" : "a control character in a string";
            v->at = at;
            return false;
        }
        at += width;
    }
    v->at = end + 1;
    return true;
}

static bool validate_value(struct validator *v, int depth);

static bool validate_container(struct validator *v, const jsmntok_t *container, int depth)
{
    bool object = container->type == JSMN_OBJECT;
    if (depth == JSON_MAX_DEPTH) {
        v->problem = too_deep;
        return false;
    }
    v->at++;
    for (int i = 0; i < container->size; i++) {
        int item = v->index;
        if ((i && !take(v, ',')) || !validate_value(v, depth + 1))
            return false;
        if (object && (v->tokens[item].type != JSMN_STRING || !take(v, ':') || !validate_value(v, depth + 1)))
            return false;
        v->tokens[item].next_sibling = i + 1 < container->size ? v->index : 0;
    }
    return take(v, object ? '}' : ']');
}

static bool validate_value(struct validator *v, int depth)
{
    skip_space(v);
    if (v->index == v->count)
        return false;
    jsmntok_t *token = &v->tokens[v->index++];
    token->next_sibling = 0;
    if (v->at != token->start - (token->type == JSMN_STRING))
        return false;
    if (token->type == JSMN_STRING)
        return validate_string(v, token->end);
    if (token->type != JSMN_PRIMITIVE)
        return validate_container(v, token, depth);
    if (!is_primitive(v->text + token->start, token->end - token->start))
        return false;
    v->at = token->end;
    return true;
}

/* Returns whether jsmn is certainly past the depth limit. Each level of objects takes two parent links,
 * because a value's parent is its key. The validation pass applies the exact limit. */
static bool far_too_deep(const struct json_doc *doc, const jsmn_parser *parser)
{
    int links = 0;
    for (int i = parser->toksuper; i >= 0; i = doc->tokens[i].jsmn.parent)
        links++;
    return links > 2 * JSON_MAX_DEPTH;
}

/* Returns the slot of doc->keys that holds this key, or else the empty slot for it (linear probing). */
static size_t key_slot(const struct json_doc *doc, const char *key, int length)
{
    size_t slot = length ? 37U * length + 11U * (unsigned char)key[0] + (unsigned char)key[length - 1] : 0;
    for (;; slot++) {
        int index = doc->keys[slot %= JSON_KEY_SLOTS];
        const jsmntok_t *stored = &doc->tokens[index].jsmn;
        if (!index ||
            (stored->end - stored->start == length && !memcmp(doc->text + stored->start, key, length)))
            return slot;
    }
}

/* Builds the hash table of the outermost object's keys, since programs look up dozens of fields in each
 * record. Returns false if there are too many keys, or a key has an escape; json_get then searches
 * linearly. */
static bool index_keys(struct json_doc *doc)
{
    const jsmntok_t *tokens = &doc->tokens->jsmn;
    if (tokens->type != JSMN_OBJECT || !tokens->size || tokens->size > JSON_KEY_SLOTS / 2)
        return false;
    memset(doc->keys, 0, sizeof doc->keys);
    for (int i = 1; i; i = tokens[i].next_sibling) {
        const char *key = doc->text + tokens[i].start;
        int length = tokens[i].end - tokens[i].start;
        if (doc->escapes && memchr(key, '\\', length))
            return false;
        doc->keys[key_slot(doc, key, length)] = i;
    }
    return true;
}

/* jsmn can ignore a surplus closing bracket, after climbing the whole tree in search of its match. To make
 * the first such bracket an error, the outermost value is given a sentinel parent: a token at a negative
 * index that is always open and matches no bracket. */
enum { SENTINEL = -2 }; /* jsmn uses -1 for "no parent" */

static void reserve_tokens(struct json_doc *doc, size_t tokens)
{
    RESERVE(doc->memory, doc->capacity, tokens - SENTINEL);
    doc->tokens = doc->memory - SENTINEL;
    doc->tokens[SENTINEL].jsmn = (jsmntok_t){.end = -1, .parent = SENTINEL};
}

/* Returns NULL on success. Otherwise returns a description of the error, which is at byte *offset. */
static const char *parse(struct json_doc *doc, const char *text, size_t length, int *offset)
{
    /* jsmn's time is quadratic in the depth, so stop after every STRIDE tokens to check the depth. */
    enum { STRIDE = 512 };
    *offset = 0;
    if (length >= INT_MAX)
        return "2 GiB or more of text";
    while ((size_t)*offset < length && is_space(text[*offset]))
        ++*offset;
    if (text[*offset] == ':' || text[*offset] == ',') /* these would make jsmn leave the sentinel */
        return "an unexpected character";
    doc->text = text;
    doc->escapes = memchr(text, '\\', length);
    doc->indexed = false;
    jsmn_parser parser = {.toksuper = SENTINEL};
    int count = JSMN_ERROR_NOMEM;
    for (size_t room = MIN(STRIDE, length + 1); count == JSMN_ERROR_NOMEM; room += STRIDE) {
        if (far_too_deep(doc, &parser))
            return too_deep;
        if (room > JSON_MAX_TOKENS)
            return "more than 16,777,216 keys and values";
        reserve_tokens(doc, room); /* jsmn resumes where it ran out of tokens */
        count = jsmn_parse(&parser, text, length, &doc->tokens->jsmn, room);
        *offset = (int)parser.pos;
    }
    if (count == JSMN_ERROR_PART && parser.toknext == 0 && text[*offset] != '"') {
        /* The whole text is one number or literal, which jsmn takes as unfinished without a delimiter. */
        doc->tokens->jsmn = (jsmntok_t){.type = JSMN_PRIMITIVE, .start = *offset, .end = (int)length};
        count = 1;
    }
    if (count <= 0)
        return count == JSMN_ERROR_INVAL ? "an unexpected character" : "an unexpected end";

    struct validator v = {text, &doc->tokens->jsmn, count, .printable = is_printable(text, length),
                          .problem = "an unexpected character"};
    bool ok = validate_value(&v, 0);
    while (ok && (size_t)v.at < length && is_space(text[v.at]))
        v.at++;
    *offset = v.at;
    doc->indexed = ok && index_keys(doc);
    return ok && (size_t)v.at == length ? NULL : v.problem;
}

bool json_parse(struct json_doc *doc, const char *text, size_t length, struct error *err)
{
    int offset;
    const char *problem = parse(doc, text, length, &offset);
    if (problem && (size_t)offset < length)
        return fail(err, "not valid JSON: %s at byte %d ('%.*s')", problem, offset + 1,
                    (int)MIN(length - offset, 16), text + offset);
    return !problem || fail(err, "not valid JSON: %s at byte %d", problem, offset + 1);
}

bool json_load(struct json_doc *doc, const char *path, struct error *err)
{
    if (!file_read_text(path, &doc->file, err))
        return false;
    int offset, line = 1;
    const char *problem = parse(doc, doc->file.data, doc->file.length, &offset);
    for (int i = 0; problem && i < offset; i++)
        line += doc->file.data[i] == '\n';
    return !problem || fail(err, "%s:%d: not valid JSON: %s", path, line, problem);
}

bool json_read_file(const char *folder, const char *name, json_reader *read, void *context, struct error *err)
{
    char *path = xformat("%s/%s", folder, name);
    struct json_doc doc = {0};
    bool ok = json_load(&doc, path, err) && (read(context, json_root(&doc), err) || fail_in(err, "%s", path));
    json_free(&doc);
    free(path);
    return ok;
}

void json_free(struct json_doc *doc)
{
    free(doc->memory);
    str_free(&doc->file);
    *doc = (struct json_doc){0};
}

struct json json_root(const struct json_doc *doc)
{
    return (struct json){doc, 0};
}

enum json_type json_type(struct json value)
{
    if (!value.doc)
        return JSON_ABSENT;
    const jsmntok_t *token = token_of(value);
    if (token->type != JSMN_PRIMITIVE)
        return token->type == JSMN_STRING  ? JSON_STRING
               : token->type == JSMN_ARRAY ? JSON_ARRAY
                                           : JSON_OBJECT;
    char first = value.doc->text[token->start];
    return first == 'n' ? JSON_NULL : first == 't' || first == 'f' ? JSON_BOOL : JSON_NUMBER;
}

bool json_present(struct json value)
{
    return json_type(value) > JSON_NULL;
}

int json_count(struct json value)
{
    return json_type(value) >= JSON_ARRAY ? token_of(value)->size : 0;
}

struct json json_first(struct json container)
{
    return json_count(container) ? (struct json){container.doc, container.index + 1} : (struct json){0};
}

struct json json_next(struct json item)
{
    int next = item.doc ? token_of(item)->next_sibling : 0;
    return next ? (struct json){item.doc, next} : (struct json){0};
}

struct json json_value_of(struct json key)
{
    return (struct json){key.doc, key.index + 1};
}

struct json json_get(struct json object, const char *key)
{
    struct json found = {0};
    if (object.doc && object.index == 0 && object.doc->indexed) {
        int index = object.doc->keys[key_slot(object.doc, key, (int)strlen(key))];
        return index ? (struct json){object.doc, index + 1} : found;
    }
    if (json_type(object) == JSON_OBJECT)
        for (struct json member = json_first(object); member.doc; member = json_next(member))
            if (json_equals(member, key))
                found = json_value_of(member);
    return found;
}

const char *json_source(struct json value, int *length)
{
    *length = 0;
    if (!value.doc)
        return "";
    const jsmntok_t *token = token_of(value);
    int quote = token->type == JSMN_STRING;
    *length = token->end - token->start + 2 * quote;
    return value.doc->text + token->start - quote;
}

/* Gives the result of strtod, with a fast path for at most 15 digits and no exponent. Such a number is the
 * quotient of two exactly representable doubles, so one division rounds it correctly. With strtod alone,
 * report and stop-oracle execute 9% more instructions. */
static double read_number(const char *text, const char *end)
{
    const char *p = text + (*text == '-');
    if (end - p > 15)
        return strtod(text, NULL);
    long digits = 0, scale = 0; /* scale stays 0 until the decimal point */
    for (; p < end; p++) {
        if (*p == 'e' || *p == 'E')
            return strtod(text, NULL);
        scale = *p == '.' ? 1 : 10 * scale;
        digits = *p == '.' ? digits : 10 * digits + (*p - '0');
    }
    double size = (double)digits / (double)MAX(scale, 1);
    return *text == '-' ? -size : size;
}

bool json_double(struct json value, double *out)
{
    if (json_type(value) != JSON_NUMBER)
        return false;
    const char *text = value.doc->text;
    double number = read_number(text + token_of(value)->start, text + token_of(value)->end);
    if (isfinite(number))
        *out = number;
    return isfinite(number);
}

bool json_long(struct json value, long *out)
{
    if (json_type(value) != JSON_NUMBER)
        return false;
    const jsmntok_t *token = token_of(value);
    char *end;
    long whole = strtol(value.doc->text + token->start, &end, 10);
    /* After a point, an exponent or an overflow, accept only a whole number that a double holds exactly. */
    if (end != value.doc->text + token->end || whole == LONG_MIN || whole == LONG_MAX) {
        double number = 0;
        if (!json_double(value, &number) || number != trunc(number) || fabs(number) > 0x1p53)
            return false;
        whole = (long)number;
    }
    *out = whole;
    return true;
}

bool json_is_true(struct json value)
{
    return json_type(value) == JSON_BOOL && value.doc->text[token_of(value)->start] == 't';
}

static int hex4(const char *p)
{
    char digits[5] = {p[0], p[1], p[2], p[3]};
    return (int)strtol(digits, NULL, 16);
}

/* Decodes the escape at p, which jsmn has checked, and returns its end. A lone surrogate becomes U+FFFD. */
static const char *unescape(const char *p, struct str *out)
{
    if (p[1] != 'u') {
        static const char letters[] = "bfnrt";
        const char *letter = strchr(letters, p[1]);
        str_putc(out, letter ? "\b\f\n\r\t"[letter - letters] : p[1]);
        return p + 2;
    }
    int code = hex4(p + 2);
    p += 6;
    /* Combine a high surrogate (D800-DBFF) with a low surrogate (DC00-DFFF) that follows it. */
    if (code >> 10 == 0x36 && p[0] == '\\' && p[1] == 'u' && hex4(p + 2) >> 10 == 0x37) {
        code = 0x10000 + ((code & 0x3ff) << 10 | (hex4(p + 2) & 0x3ff));
        p += 6;
    }
    utf8proc_uint8_t bytes[4];
    str_append(out, bytes, utf8proc_encode_char(utf8proc_codepoint_valid(code) ? code : 0xfffd, bytes));
    return p;
}

bool json_string(struct json value, struct str *out)
{
    if (json_type(value) != JSON_STRING)
        return false;
    const char *p = value.doc->text + token_of(value)->start, *end = value.doc->text + token_of(value)->end;
    for (const char *escape; (escape = memchr(p, '\\', end - p)); p = unescape(escape, out))
        str_append(out, p, escape - p);
    str_append(out, p, end - p);
    return true;
}

const char *json_verbatim(struct json value, size_t *length)
{
    if (json_type(value) != JSON_STRING)
        return NULL;
    const char *text = value.doc->text + token_of(value)->start;
    *length = token_of(value)->end - token_of(value)->start;
    return value.doc->escapes && memchr(text, '\\', *length) ? NULL : text;
}

bool json_chars(struct json value, char *out, size_t size)
{
    size_t length;
    const char *verbatim = json_verbatim(value, &length);
    if (verbatim && length < size) {
        *(char *)mempcpy(out, verbatim, length) = '\0';
        return true;
    }
    struct str text = {0};
    bool fits = json_string(value, &text) && text.length < size && strlen(text.data) == text.length;
    if (fits)
        memcpy(out, text.data, text.length + 1);
    str_free(&text);
    return fits;
}

bool json_equals(struct json value, const char *text)
{
    if (!value.doc || token_of(value)->type != JSMN_STRING)
        return false;
    const char *p = value.doc->text + token_of(value)->start;
    int i = 0; /* compare in place, and decode only if an escape is reached */
    while (p[i] == text[i] && p[i] != '"' && p[i] != '\\')
        i++;
    if (p[i] != '\\')
        return p[i] == '"' && !text[i];
    struct str decoded = {0};
    bool equal =
        json_string(value, &decoded) && decoded.length == strlen(text) && !strcmp(decoded.data, text);
    str_free(&decoded);
    return equal;
}
