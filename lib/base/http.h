/* What every libcurl client here shares: handle set-up, bearer keys and response headers. Each caller keeps
 * its own timeouts and retries, and decides which hosts may be sent a key. */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>

/* A handle that follows no redirect and may be used on any thread; NULL if libcurl fails. `certificates` is a
 * file of certificates to trust, or NULL or empty for the system's. */
CURL *http_open(curl_write_callback on_body, const char *certificates);

/* Sets `key` to a copy of `text` without the white space around it, or to NULL if `text` is NULL or blank.
 * Returns false unless the rest is one word of printable ASCII, so that a key cannot add a header. */
bool http_trim_key(const char *text, char **key);

struct curl_slist *http_add_key(struct curl_slist *headers, const char *key); /* as a bearer token */

/* These describe the handle's last response. A header is NULL if absent, and valid until the next request. Of
 * repeated headers, the last counts. */
const char *http_header(CURL *curl, const char *name);
double http_retry_after(CURL *curl); /* in seconds; 0 without that header */
