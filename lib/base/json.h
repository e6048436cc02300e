/* Reads JSON; base/emit.h writes it.
 *
 * Parsing copies and converts nothing. A struct json_doc records where each key and value lies in the
 * caller's text, and a struct json is a small handle to one value, passed by value. Handles are valid until
 * the document is parsed again or freed.
 *
 * Looking up something that is missing gives an absent value, whose `doc` is NULL. Every function accepts an
 * absent value, so lookups can be chained and checked once:
 *
 *     if (!json_long(json_get(json_get(root, "engine"), "nodes"), &nodes)) ... */
#pragma once

#include "base/str.h"

enum {
    JSON_MAX_DEPTH = 200,      /* levels of nested arrays and objects */
    JSON_MAX_TOKENS = 1 << 24, /* keys and values in one document */
    JSON_KEY_SLOTS = 128       /* the size of json_doc's hash table */
};

enum json_type { JSON_ABSENT, JSON_NULL, JSON_BOOL, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT };

/* Start from a zeroed struct. Parsing into the same document again reuses its memory. */
struct json_doc {
    const char *text;                   /* borrowed from the caller, or file.data */
    struct json_token *memory, *tokens; /* the allocation, and the first real token within it */
    size_t capacity;
    struct str file; /* owns the text, if json_load read it */

    bool escapes;             /* the text contains a backslash, so strings may need decoding */
    bool indexed;             /* `keys` is valid */
    int keys[JSON_KEY_SLOTS]; /* hash table of the outermost object's keys: token indexes, 0 if empty */
};

struct json {
    const struct json_doc *doc; /* NULL if the value is absent */
    int index;                  /* of the value's token */
};

/* Parses `text`, which must stay unchanged while the document is in use. The grammar is exactly that of
 * RFC 8259. text[length] must be readable and must not continue a number; a NUL or a newline will do. */
bool json_parse(struct json_doc *doc, const char *text, size_t length, struct error *err);

/* Reads and parses a file. A syntax error is reported with the path and line. */
bool json_load(struct json_doc *doc, const char *path, struct error *err);

/* Loads FOLDER/NAME, passes its root value to `read`, and frees the document. If `read` fails, the path is
 * put before its message. */
typedef bool json_reader(void *context, struct json root, struct error *err);
bool json_read_file(const char *folder, const char *name, json_reader *read, void *context,
                    struct error *err);

void json_free(struct json_doc *doc);
struct json json_root(const struct json_doc *doc); /* the outermost value, after a successful parse */

enum json_type json_type(struct json value);
bool json_present(struct json value); /* true unless the value is absent or null */
int json_count(struct json value);    /* of an array's elements or an object's members; otherwise 0 */

/* Returns an object's member. If the key is repeated, the last member wins, as in jq and Python. */
struct json json_get(struct json object, const char *key);

/* Iterate over an array's elements or an object's keys:
 *     for (struct json item = json_first(container); item.doc; item = json_next(item))
 * json_value_of returns the value that belongs to such a key. */
struct json json_first(struct json container);
struct json json_next(struct json item);
struct json json_value_of(struct json key);

/* Conversions. Each returns false, and leaves `out` unchanged, if the value has another type or does not fit.
 *     json_long      accepts any whole number, such as 3, 3.0 or 5e4
 *     json_string    decodes the string's escapes, and appends the result to `out`
 *     json_chars     decodes the string into an array of `size` bytes; refuses an embedded NUL */
bool json_long(struct json value, long *out);
bool json_double(struct json value, double *out);
bool json_string(struct json value, struct str *out);
bool json_chars(struct json value, char *out, size_t size);

bool json_is_true(struct json value);                  /* true only for the literal `true` */
bool json_equals(struct json value, const char *text); /* true only for a string that decodes to `text` */

/* Returns a string's contents without copying them, or NULL if the value is not a string or has an escape.
 * The result points into the document's text, and is not NUL-terminated. */
const char *json_verbatim(struct json value, size_t *length);

/* Returns any value's text as it was written, including a string's quotes. The result is not NUL-terminated.
 * Its length is 0 for an absent value. */
const char *json_source(struct json value, int *length);
