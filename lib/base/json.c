#include "base/json.h"

#include <limits.h>
#include <math.h>
#include <string.h>
#include <utf8proc.h>

#define JSMN_STATIC
#define JSMN_STRICT
#define JSMN_PARENT_LINKS /* without them, parsing is quadratic */
#include <jsmn.h>

#include "base/file.h"
#include "base/memory.h"

/* jsmn finds the tokens but checks little of what lies between them, so a second walk holds them to the
 * grammar. That walk also turns each token's parent link into a link to its next sibling (0 for none). */
struct json_token {
    jsmntok_t jsmn;
};
#define next_sibling parent

static const char too_deep[] = "nesting deeper than 200 levels";

struct walk {
    const char *text;
    jsmntok_t *tokens;
    int count, index; /* the next token */
    int at;           /* the next byte */
    bool printable;   /* the text is all printable ASCII, so no string needs a look */
    const char *fault;
};

static const jsmntok_t *token_of(struct json value)
{
    return &value.doc->tokens[value.index].jsmn;
}

static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static void skip_space(struct walk *w)
{
    while (is_space(w->text[w->at]))
        w->at++;
}

static bool take(struct walk *w, char c)
{
    if (w->text[w->at] != c)
        skip_space(w);
    return w->text[w->at] == c && ++w->at;
}

static bool take_digits(const char **p)
{
    const char *start = *p;
    while (**p >= '0' && **p <= '9')
        ++*p;
    return *p > start;
}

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

static bool is_printable(const char *text, size_t length)
{
    unsigned char others = 0;
#pragma omp simd reduction(| : others)
    for (size_t i = 0; i < length; i++)
        others |= (signed char)text[i] < ' ';
    return !others;
}

static bool walk_string(struct walk *w, int end)
{
    const unsigned char *text = (const unsigned char *)w->text;
    int at = w->at + 1;
    while (!w->printable && at < end) {
        utf8proc_int32_t code = text[at];
        int width = code < 0x80 ? 1 : (int)utf8proc_iterate(text + at, end - at, &code);
        if (width < 0 || code < ' ') {
            w->fault = width < 0 ? "text that is not UTF-8" : "a control character in a string";
            w->at = at;
            return false;
        }
        at += width;
    }
    w->at = end + 1;
    return true;
}

static bool walk_value(struct walk *w, int depth);

static bool walk_container(struct walk *w, const jsmntok_t *container, int depth)
{
    bool object = container->type == JSMN_OBJECT;
    if (depth == JSON_MAX_DEPTH) {
        w->fault = too_deep;
        return false;
    }
    w->at++;
    for (int i = 0; i < container->size; i++) {
        int item = w->index;
        if ((i && !take(w, ',')) || !walk_value(w, depth + 1))
            return false;
        if (object && (w->tokens[item].type != JSMN_STRING || !take(w, ':') || !walk_value(w, depth + 1)))
            return false;
        w->tokens[item].next_sibling = i + 1 < container->size ? w->index : 0;
    }
    return take(w, object ? '}' : ']');
}

static bool walk_value(struct walk *w, int depth)
{
    skip_space(w);
    if (w->index == w->count)
        return false;
    jsmntok_t *token = &w->tokens[w->index++];
    token->next_sibling = 0;
    if (w->at != token->start - (token->type == JSMN_STRING))
        return false;
    if (token->type == JSMN_STRING)
        return walk_string(w, token->end);
    if (token->type != JSMN_PRIMITIVE)
        return walk_container(w, token, depth);
    if (!is_primitive(w->text + token->start, token->end - token->start))
        return false;
    w->at = token->end;
    return true;
}

/* Is jsmn already too deep? An object's level is two links, as values hang from their keys. */
static bool far_too_deep(const struct json_doc *doc, const jsmn_parser *parser)
{
    int links = 0;
    for (int i = parser->toksuper; i >= 0; i = doc->tokens[i].jsmn.parent)
        links++;
    return links > 2 * JSON_MAX_DEPTH;
}

/* The slot of doc->keys that holds this key, else the empty one where it belongs. */
static size_t key_slot(const struct json_doc *doc, const char *key, int length)
{
    size_t slot = length ? 37U * length + 11U * (unsigned char)key[0] + (unsigned char)key[length - 1] : 0;
    for (;; slot++) {
        int index = doc->keys[slot %= JSON_KEY_SLOTS];
        const jsmntok_t *held = &doc->tokens[index].jsmn;
        if (!index || (held->end - held->start == length && !memcmp(doc->text + held->start, key, length)))
            return slot;
    }
}

/* A record is asked for dozens of fields. False if there are too many keys, or one has an escape. */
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

/* jsmn passes over closing brackets that are too many, and climbs the whole tree for each. So the outermost
 * value hangs from a token before the first, which stays open and which no bracket fits. */
enum { CEILING = -2 }; /* jsmn takes -1 for none */

static void make_room(struct json_doc *doc, size_t tokens)
{
    RESERVE(doc->memory, doc->capacity, tokens - CEILING);
    doc->tokens = doc->memory - CEILING;
    doc->tokens[CEILING].jsmn = (jsmntok_t){.end = -1, .parent = CEILING};
}

/* Returns NULL, or what is wrong at byte *offset. */
static const char *parse(struct json_doc *doc, const char *text, size_t length, int *offset)
{
    enum { STRIDE = 512 }; /* tokens between looks at the depth, since jsmn's time goes with its square */
    *offset = 0;
    if (length >= INT_MAX)
        return "2 GiB or more of text";
    while ((size_t)*offset < length && is_space(text[*offset]))
        ++*offset;
    if (text[*offset] == ':' || text[*offset] == ',') /* which would take jsmn off its ceiling */
        return "an unexpected character";
    doc->text = text;
    doc->escapes = memchr(text, '\\', length);
    doc->indexed = false;
    jsmn_parser parser = {.toksuper = CEILING};
    int count = JSMN_ERROR_NOMEM;
    for (size_t room = MIN(STRIDE, length + 1); count == JSMN_ERROR_NOMEM; room += STRIDE) {
        if (far_too_deep(doc, &parser))
            return too_deep;
        if (room > JSON_MAX_TOKENS)
            return "more than 16,777,216 keys and values";
        make_room(doc, room); /* jsmn goes on from where it ran out */
        count = jsmn_parse(&parser, text, length, &doc->tokens->jsmn, room);
        *offset = (int)parser.pos;
    }
    if (count == JSMN_ERROR_PART && parser.toknext == 0 && text[*offset] != '"') {
        /* A lone number or word, whose end jsmn waits for in vain. */
        doc->tokens->jsmn = (jsmntok_t){.type = JSMN_PRIMITIVE, .start = *offset, .end = (int)length};
        count = 1;
    }
    if (count <= 0)
        return count == JSMN_ERROR_INVAL ? "an unexpected character" : "an unexpected end";

    struct walk w = {text, &doc->tokens->jsmn, count, .printable = is_printable(text, length),
                     .fault = "an unexpected character"};
    bool ok = walk_value(&w, 0);
    while (ok && (size_t)w.at < length && is_space(text[w.at]))
        w.at++;
    *offset = w.at;
    doc->indexed = ok && index_keys(doc);
    return ok && (size_t)w.at == length ? NULL : w.fault;
}

bool json_parse(struct json_doc *doc, const char *text, size_t length, struct error *err)
{
    int offset;
    const char *fault = parse(doc, text, length, &offset);
    if (fault && (size_t)offset < length)
        return fail(err, "not valid JSON: %s at byte %d ('%.*s')", fault, offset + 1,
                    (int)MIN(length - offset, 16), text + offset);
    return !fault || fail(err, "not valid JSON: %s at byte %d", fault, offset + 1);
}

bool json_load(struct json_doc *doc, const char *path, struct error *err)
{
    if (!file_read_text(path, &doc->file, err))
        return false;
    int offset, line = 1;
    const char *fault = parse(doc, doc->file.data, doc->file.length, &offset);
    for (int i = 0; fault && i < offset; i++)
        line += doc->file.data[i] == '\n';
    return !fault || fail(err, "%s:%d: not valid JSON: %s", path, line, fault);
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

/* strtod, but quick with up to 15 digits and no exponent. Such a number is the quotient of two exact
 * doubles, so one division rounds it correctly. With strtod alone, report and stop-oracle execute 9% more
 * instructions. */
static double read_number(const char *text, const char *end)
{
    const char *p = text + (*text == '-');
    if (end - p > 15)
        return strtod(text, NULL);
    long digits = 0, scale = 0; /* which is 0 before the point */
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
    int i = 0;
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
