/* Writing JSON, compactly, onto the end of a string. Commas look after themselves.
 * `key` names the member inside an object, and is NULL for an array's element or the outermost value. */
#pragma once

#include "base/json.h"

void emit_open(struct str *out, const char *key, char bracket); /* '{' or '[' */
void emit_close(struct str *out, char bracket);

void emit_null(struct str *out, const char *key);
void emit_bool(struct str *out, const char *key, bool value);
void emit_long(struct str *out, const char *key, long value);
void emit_double(struct str *out, const char *key, double value);      /* nine digits; null unless finite */
void emit_string(struct str *out, const char *key, const char *value); /* null for NULL */
/* Bytes that are not UTF-8 become U+FFFD, here and in emit_string. */
void emit_bytes(struct str *out, const char *key, const char *value, size_t length);
void emit_copy(struct str *out, const char *key, struct json value); /* on one line; null if absent */
void emit_raw(struct str *out, const char *key, const char *json);   /* text that is JSON already */
