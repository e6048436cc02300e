/* One POST to a service, on a connection that is kept for the next. No redirect is followed. */
#pragma once

#include <curl/curl.h>

#include "api/completion.h"
#include "api/settings.h"

struct http_post { /* zeroed at first, but for these four */
    const struct api_settings *settings;
    const struct api_url *address;
    bool (*is_wanted)(void *context);
    void *context;

    /* Of the last POST. Whatever went wrong is the completion's fault and cause. */
    struct completion completion;
    bool sent;
    bool denied;        /* the key, its credit or its quota: no later request will fare better */
    long status;        /* of HTTP; 0 if there was none */
    double retry_after; /* seconds; 0 if the service did not say */

    /* Private. */
    CURL *curl;
    double heard; /* when bytes last came */
    bool begun, streamed, silent;
};

void http_post_send(struct http_post *transfer, const char *body);
void http_post_free(struct http_post *transfer);
