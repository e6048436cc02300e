/* Reads optional numbers from records, and writes values into summaries. A missing number is NAN. */
#pragma once

#include "stats/estimate.h"
#include "stream/record.h"

/* Reads a number, or gives NAN if the field is null or absent. For any other type, or a magnitude above
 * 2^53, sets record->bad and returns false. */
bool field_number(struct record *record, const char *field, double *value);

/* Like field_number, but also rejects a negative number. The second form reads from any JSON object. */
bool field_nonnegative(struct record *record, const char *field, double *value);
bool member_nonnegative(struct json object, const char *key, double *value, struct error *err);

/* Emits a value. A string is re-escaped, so that equal strings give equal bytes however the input escaped
 * them. Any other value is copied. */
void emit_canonical(struct str *out, const char *key, struct json value);

/* Emits {lower, upper} for a quantity that cannot be negative, so `lower` is clamped at 0. Emits null if the
 * estimate has no interval. */
void emit_interval(struct str *out, const char *key, struct estimate estimate);
