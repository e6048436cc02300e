/* An incremental parser for the body of a completion response, which is either one JSON object or a stream of
 * server-sent events. */
#pragma once

#include "base/json.h"

enum { COMPLETION_MAX_EVENT = 8 << 20, COMPLETION_MAX_CONTENT = 1 << 20 }; /* bytes */

/* A transient failure is worth a retry. */
enum failure_kind { FAILURE_NONE, FAILURE_TRANSIENT, FAILURE_PERMANENT };

enum finish { FINISH_STOP, FINISH_LENGTH, FINISH_FILTER }; /* from the response's finish_reason */

/* An unknown value is NAN. Output tokens include reasoning tokens, and the cost is in dollars. */
struct usage {
    double prompt_tokens, output_tokens, reasoning_tokens, cost;
};

/* Zero this struct before its first use. */
struct completion {
    struct str content;
    size_t reasoning_bytes; /* the reasoning is counted, but not kept */
    struct usage usage;
    enum failure_kind fault; /* unless FAILURE_NONE, the content must not be used as an answer */
    struct str cause;        /* a message for the fault */
    bool reported;           /* the service itself reported the fault, in an error object */
    struct str error;        /* that error object, as JSON; else empty */
    enum finish finish;

    /* Private. */
    bool streamed, ended, after_cr;
    struct str line, event;
    struct json_doc doc;
};

/* Starts a response, reusing the memory of the previous response. */
void completion_begin(struct completion *completion);

/* Parses the next bytes, which may be split anywhere. `streamed` says that the body is an event stream.
 * Returns false after a permanent fault, when the rest is not worth reading. */
bool completion_feed(struct completion *completion, const char *bytes, size_t length, bool streamed);

/* Parses what is left, and sets a transient fault if the response is incomplete. */
void completion_end(struct completion *completion);
void completion_free(struct completion *completion);

/* True if the service's error object contains one of the phrases "a|b|c", ignoring case. */
bool completion_error_has(const struct completion *completion, const char *phrases);

/* True for an HTTP status that is worth a retry. */
bool status_is_transient(long status);
