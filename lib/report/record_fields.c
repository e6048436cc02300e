#include "report/record_fields.h"

#include <math.h>

static bool member_number(struct json object, const char *key, double *value, struct error *err)
{
    struct json json = json_get(object, key);
    *value = NAN;
    if (json_present(json) && !json_double(json, value))
        return fail(err, "%s is not a number", key);
    return !(fabs(*value) > 0x1p53) || fail(err, "%s is too large", key); /* so that sums stay finite */
}

bool member_nonnegative(struct json object, const char *key, double *value, struct error *err)
{
    return member_number(object, key, value, err) && (!(*value < 0) || fail(err, "%s is negative", key));
}

bool field_number(struct record *record, const char *field, double *value)
{
    return member_number(json_root(&record->doc), field, value, &record->bad);
}

bool field_nonnegative(struct record *record, const char *field, double *value)
{
    return member_nonnegative(json_root(&record->doc), field, value, &record->bad);
}

void emit_canonical(struct str *out, const char *key, struct json value)
{
    struct str text = {0};
    size_t length;
    const char *verbatim = json_verbatim(value, &length);
    if (verbatim)
        emit_bytes(out, key, verbatim, length);
    else if (json_string(value, &text))
        emit_bytes(out, key, text.data, text.length);
    else
        emit_copy(out, key, value);
    str_free(&text);
}

void emit_interval(struct str *out, const char *key, struct estimate estimate)
{
    if (isnan(estimate.value) || isnan(estimate.lower)) {
        emit_null(out, key);
        return;
    }
    emit_open(out, key, '{');
    emit_double(out, "lower", fmax(0, estimate.lower));
    emit_double(out, "upper", estimate.upper);
    emit_close(out, '}');
}
