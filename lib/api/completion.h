/* The body of a service's reply, read as it comes: one JSON object, or a stream of server-sent events. */
#pragma once

#include "base/json.h"

enum { COMPLETION_MAX_EVENT = 8 << 20, COMPLETION_MAX_CONTENT = 1 << 20 };

enum failure_kind {
    FAILURE_NONE,
    FAILURE_TRANSIENT,
    FAILURE_PERMANENT
}; /* a passing one is worth another try */

enum finish { FINISH_STOP, FINISH_LENGTH, FINISH_FILTER }; /* from finish_reason */

struct usage {
    double prompt_tokens, output_tokens, reasoning_tokens, cost; /* NAN where they are not known */
};

struct completion { /* zeroed at first */
    struct str content;
    size_t reasoning_bytes;
    struct usage usage;
    enum failure_kind fault; /* with one, the content is no answer */
    struct str cause;
    bool reported;    /* the cause is in the service's own words */
    struct str error; /* the service's error object, as JSON; else empty */
    enum finish finish;

    /* Private. */
    bool streamed, ended, after_cr;
    struct str line, event;
    struct json_doc doc;
};

void completion_begin(struct completion *completion); /* beginning again reuses its memory */
bool completion_feed(struct completion *completion, const char *bytes, size_t length, bool streamed);
void completion_end(struct completion *completion);
void completion_free(struct completion *completion);

/* Does the service's error have one of the phrases "a|b|c", in any case? */
bool completion_error_has(const struct completion *completion, const char *phrases);

bool status_is_transient(long status); /* of HTTP */
