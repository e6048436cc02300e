/* Sends one POST to a service through libcurl, and parses the response. The connection is kept for the next
 * POST. Redirects are never followed, so the key goes only to its own host. */
#pragma once

#include <curl/curl.h>

#include "api/completion.h"
#include "api/settings.h"

struct http_post {
    /* The caller sets these four fields, and zeroes the rest. */
    const struct api_settings *settings;
    const struct api_url *address;
    bool (*is_wanted)(void *context); /* polled during a transfer; false aborts it */
    void *context;

    /* Results of the last POST. Every failure, even of the connection, is in completion.fault and .cause. */
    struct completion completion;
    bool sent;          /* at least part of the request was uploaded */
    bool denied;        /* a bad key, no credit or no quota, so later requests would fail too */
    long status;        /* the HTTP status; 0 if none arrived */
    double retry_after; /* seconds; 0 if the service did not say */

    /* Private. */
    CURL *curl;
    double last_bytes_at; /* on clock_seconds() */
    bool begun, streamed, silent;
};

/* Blocks until the response ends. Any copy of the key in the content or the cause is redacted. */
void http_post_send(struct http_post *post, const char *body);
void http_post_free(struct http_post *post);
