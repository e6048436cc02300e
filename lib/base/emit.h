/* Writes compact JSON by appending to a string. Commas are inserted automatically.
 *
 *     struct str out = {0};
 *     emit_open(&out, NULL, '{');
 *     emit_string(&out, "move", "e2e4");
 *     emit_long(&out, "nodes", 500);
 *     emit_close(&out, '}');                out.data is now {"move":"e2e4","nodes":500}
 *
 * `key` is the member's name inside an object. It is NULL for an array's element and for the outermost value.
 *
 * "Emit" means the same throughout the tree. A function such as options_emit(table, out) appends JSON members
 * to an object that its caller has opened and will close, so several modules can each add their part to one
 * object. The two most common open objects are a record's `added` fields (stream/record.h) and a filter's
 * `facts`, which go into the manifest (stream/filter.h). */
#pragma once

#include "base/json.h"

/* Open and close an object or an array: `bracket` is one of { [ } ]. The caller must balance the calls. */
void emit_open(struct str *out, const char *key, char bracket);
void emit_close(struct str *out, char bracket);

void emit_null(struct str *out, const char *key);
void emit_bool(struct str *out, const char *key, bool value);
void emit_long(struct str *out, const char *key, long value);

/* Writes nine significant digits, which preserve any float. NaN and the infinities become null. */
void emit_double(struct str *out, const char *key, double value);

/* Both write a JSON string, with U+FFFD in place of each byte that is not valid UTF-8. emit_string writes
 * null if `value` is NULL. */
void emit_string(struct str *out, const char *key, const char *value);
void emit_bytes(struct str *out, const char *key, const char *value, size_t length);

/* Copies a parsed value as it was written, without its line breaks. An absent value becomes null. */
void emit_copy(struct str *out, const char *key, struct json value);

/* Appends text that is already valid JSON. The text is not checked. */
void emit_raw(struct str *out, const char *key, const char *json);
