/* Requests to the Hugging Face hub, with retries. The token goes to the endpoint's own host and port alone.
 * Private to hub/hub.c. */
#pragma once

#include "base/digest.h"

enum { COMMIT_DIGITS = 40, GIT_BLOB_DIGITS = 40 };

enum hub_outcome { HUB_FAILED, HUB_ABSENT, HUB_FOUND }; /* all but the last set err */

struct hub_file {
    const char *repo, *revision, *name;

    /* Filled in by hub_describe. Both are hex digits, so they are safe in a path. */
    char commit[COMMIT_DIGITS + 1], etag[SHA256_DIGITS + 1];
    long size;
};

struct hub_client;

struct hub_client *hub_client_open(struct error *err); /* makes no request */
void hub_client_close(struct hub_client *client);
bool hub_has_answered(const struct hub_client *client);

enum hub_outcome hub_describe(struct hub_client *client, struct hub_file *file, struct error *err);

/* Appends the rest of a described file to `fd`, which holds a beginning of it and is opened to append. */
bool hub_download(struct hub_client *client, const struct hub_file *file, int fd, struct error *err);

/* Hugging Face's settings. */
const char *hub_setting(const char *variable, const char *older_variable); /* NULL if unset or empty */
bool hub_flag(const char *variable, const char *older_variable);
char *hub_path(const char *variable, const char *older_variable, const char *name_in_home); /* to be freed */
