/* A service's URL, and the API key for it.
 *
 * The key comes from an environment variable that is named after the host, so no profile or command line can
 * send a key to a different host. A key is sent only over HTTPS, or to a loopback address. */
#pragma once

#include "base/str.h"

#define OPENROUTER_URL "https://openrouter.ai/api/v1"

struct api_url {
    char *base;     /* without a trailing slash or an endpoint's path */
    char *host;     /* in lower case */
    char *variable; /* the environment variable for this host's key */
    char *key;      /* NULL if there is none */
    bool needs_key, loopback, openrouter, openai;
};

/* Parses the URL into a zeroed `address`, and reads the key. Call api_url_free even after a failure. No error
 * quotes the URL, which may contain a secret. */
bool api_url_read(struct api_url *address, const char *url, struct error *err);
void api_url_free(struct api_url *address);

/* True if there is a key that is too long to be a placeholder such as "none". */
bool api_url_has_secret(const struct api_url *address);

/* Replaces each copy of the key in `text` with "[key]", because some services quote the key in errors. */
void api_url_redact(const struct api_url *address, struct str *text);
