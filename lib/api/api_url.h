/* Where a service is, and the key that it may be sent. A key's variable is named after its host, so no
 * profile or command line can send it to another. */
#pragma once

#include "base/str.h"

#define OPENROUTER_URL "https://openrouter.ai/api/v1"

struct api_url {
    char *base, *host; /* the base has no slash at its end */
    char *variable;    /* of the environment, for this host's key */
    char *key;         /* or NULL */
    bool needs_key, loopback, openrouter, openai;
};

/* No error repeats the URL, which may hold a secret. */
bool api_url_read(struct api_url *address, const char *url, struct error *err);
void api_url_free(struct api_url *address);

bool api_url_has_secret(const struct api_url *address); /* a key, and not a dummy such as "none" */

/* Services repeat keys in their errors. Replaces each copy in the text with "[key]". */
void api_url_redact(const struct api_url *address, struct str *text);
