#pragma once

#include "stats/estimate.h"
#include "stream/record.h"

/* A field that is a number, or NAN if it is null or absent. False after setting record->bad. */
bool field_number(struct record *record, const char *field, double *value);
bool field_amount(struct record *record, const char *field, double *value); /* also, not negative */
bool member_amount(struct json object, const char *key, double *value, struct error *err);

/* Emits a string in one spelling, however its writer escaped it, and any other value as it is. */
void emit_respelled(struct str *out, const char *key, struct json value);

void emit_interval(struct str *out, const char *key, struct estimate estimate); /* {lower, upper}, or null */
