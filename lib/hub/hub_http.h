/* HTTP requests to the Hugging Face hub, with retries and resumed downloads. Only hub/hub.c calls these
 * functions. The access token is sent only to the endpoint's own scheme, host and port, so a redirect to
 * another host never receives it. */
#pragma once

#include "base/digest.h"

enum { COMMIT_DIGITS = 40, GIT_BLOB_DIGITS = 40 };

/* HUB_ABSENT means that there is no such file. Both it and HUB_FAILED set the error. */
enum hub_outcome { HUB_FAILED, HUB_ABSENT, HUB_FOUND };

struct hub_file {
    const char *repo, *revision, *name; /* set by the caller */

    /* Set by hub_get_metadata. Both strings are checked to be hex digits, so they are safe in a path. */
    char commit[COMMIT_DIGITS + 1], etag[SHA256_DIGITS + 1];
    long size; /* in bytes */
};

struct hub_client;

/* Reads the endpoint and the token from the environment, and makes no request. */
struct hub_client *hub_client_open(struct error *err);
void hub_client_close(struct hub_client *client);

/* Tells whether the client has ever received an HTTP response. `client` may be NULL. */
bool hub_has_answered(const struct hub_client *client);

/* Gets a file's commit, ETag and size, with a HEAD request. */
enum hub_outcome hub_get_metadata(struct hub_client *client, struct hub_file *file, struct error *err);

/* Downloads a file whose metadata is known. `fd` is open for appending and may already hold the start of the
 * file, in which case only the rest is requested. The caller verifies the checksum. */
bool hub_download(struct hub_client *client, const struct hub_file *file, int fd, struct error *err);

/* ---- huggingface_hub's environment variables ----
 * `older_variable` is a second name, which is read if the first is unset or empty. It may be NULL. */

/* Returns NULL if both variables are unset or empty. */
const char *hub_setting(const char *variable, const char *older_variable);

/* Tells whether the value is 1, on, yes or true. */
bool hub_flag(const char *variable, const char *older_variable);

/* Returns the value as a path, with a leading ~/ expanded. The default is `name_in_home` in HF_HOME, which
 * itself defaults to huggingface in XDG_CACHE_HOME or ~/.cache. The caller frees the result. */
char *hub_path(const char *variable, const char *older_variable, const char *name_in_home);
