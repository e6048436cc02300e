/* What every libcurl client here shares: handle set-up, bearer keys and response headers. Each caller keeps
 * its own timeouts and retries, and decides which hosts may be sent a key. */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>

/* Returns a new handle, or NULL if libcurl fails. The handle follows no redirects and may be used on any
 * thread. `on_body` receives response bodies. `certificates` is a file of certificates to trust, or NULL or
 * empty for the system's. The caller frees the handle with curl_easy_cleanup. */
CURL *http_open(curl_write_callback on_body, const char *certificates);

/* Sets `key` to a copy of `text` without the white space around it, or to NULL if `text` is NULL or blank.
 * Returns false unless the rest is one word of printable ASCII, so that a key cannot add a header. */
bool http_trim_key(const char *text, char **key);

/* Appends "Authorization: Bearer KEY" to the headers, and returns the new list. */
struct curl_slist *http_add_key(struct curl_slist *headers, const char *key);

/* Returns a header of the handle's last response, or NULL if the header is absent. If it is repeated, the
 * last value is returned. The result is valid until the next request. */
const char *http_header(CURL *curl, const char *name);

/* Returns the last response's Retry-After header in seconds, or 0 if there was none. */
double http_retry_after(CURL *curl);
