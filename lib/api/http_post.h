/* One POST to a service, on a connection that is kept for the next. No redirect is followed. */
#pragma once

#include <curl/curl.h>

#include "api/completion.h"
#include "api/settings.h"

struct transfer { /* zeroed at first, but for these four */
    const struct service_settings *settings;
    const struct address *address;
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

void transfer_post(struct transfer *transfer, const char *body);
void transfer_free(struct transfer *transfer);
