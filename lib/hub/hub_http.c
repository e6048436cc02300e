#include "hub/hub_http.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/http.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/progress.h"

enum { ATTEMPTS = 6, MAX_REDIRECTS = 10, CONNECT_SECONDS = 10, STALL_SECONDS = 60, MAX_WAIT_SECONDS = 600 };
#define FIRST_WAIT_SECONDS 0.25
#define NO_TOKEN_VARIABLE "HF_HUB_DISABLE_IMPLICIT_TOKEN"

struct hub_client {
    CURL *curl;
    char *endpoint;
    size_t origin_length; /* the length of the endpoint's scheme, host and port */
    char *token;          /* NULL if there is none */
    char *token_source;   /* the variable or file that the token came from */
    bool token_refused;   /* the hub rejected the token, so it is not sent again */
    bool answered;        /* an HTTP response has been received */
};

/* The headers with a file's metadata. The hub may send them with a redirect, so they are copied before the
 * next request replaces them. */
enum { REPO_COMMIT, LINKED_ETAG, LINKED_SIZE, HEADERS };
static const char *const header_names[HEADERS] = {"x-repo-commit", "x-linked-etag", "x-linked-size"};

/* The state of one HEAD or GET of a file, across its redirects and retries. */
struct transfer {
    struct hub_client *client;
    const struct hub_file *file;
    int fd;          /* where a GET appends the body; negative for a HEAD */
    long received;   /* the number of bytes in `fd` */
    bool receiving;  /* this attempt has written to `fd` */
    bool sent_token; /* the last request carried the token */
    struct progress progress;
    long progress_from; /* the offset at which the download started or resumed */

    /* The result of the last attempt. */
    CURLcode code;
    long status; /* the HTTP status; 0 if there was no response */
    char headers[HEADERS][128];
    struct error local_error; /* such as a full disk or a redirect loop; not retried */
};

/* ---- Settings ---- */

const char *hub_setting(const char *variable, const char *older_variable)
{
    const char *value = getenv(variable);
    return value && *value ? value : older_variable ? hub_setting(older_variable, NULL) : NULL;
}

bool hub_flag(const char *variable, const char *older_variable)
{
    const char *value = hub_setting(variable, older_variable);
    return value && choice_index("1|on|yes|true", value) >= 0;
}

char *hub_path(const char *variable, const char *older_variable, const char *name_in_home)
{
    const char *given = hub_setting(variable, older_variable), *home = hub_setting("HF_HOME", NULL);
    const char *caches = hub_setting("XDG_CACHE_HOME", NULL), *user = hub_setting("HOME", NULL);
    char *path = given  ? xstrdup(given)
                 : home ? xformat("%s/%s", home, name_in_home)
                        : xformat("%s/huggingface/%s", caches ? caches : "~/.cache", name_in_home);
    if (strncmp(path, "~/", 2) != 0)
        return path;
    char *expanded = xformat("%s%s", user ? user : ".", path + 1);
    free(path);
    return expanded;
}

static bool find_token(struct hub_client *client, struct error *err)
{
    if (hub_flag(NO_TOKEN_VARIABLE, NULL))
        return true;
    const char *variable = hub_setting("HF_TOKEN", NULL) ? "HF_TOKEN" : "HUGGING_FACE_HUB_TOKEN";
    const char *token = hub_setting(variable, NULL);
    const char *source = client->token_source =
        token ? xstrdup(variable) : hub_path("HF_TOKEN_PATH", NULL, "token");
    struct str text = {0};
    bool ok = token || !file_exists(source) || file_read_text(source, &text, err);
    ok = ok && (http_trim_key(token ? token : text.data, &client->token) ||
                fail(err, "the Hugging Face token, in %s, is not one word", source));
    str_free(&text);
    return ok;
}

static bool is_web_address(const char *url)
{
    return !strncasecmp(url, "https://", 8) || !strncasecmp(url, "http://", 7);
}

static bool find_endpoint(struct hub_client *client, struct error *err)
{
    const char *given = hub_setting("HF_ENDPOINT", NULL);
    char *endpoint = client->endpoint = path_without_end_slash(given ? given : "https://huggingface.co");
    if (!is_web_address(endpoint))
        return fail(err, "HF_ENDPOINT is not an http:// or https:// address");
    client->origin_length = strchrnul(strchr(endpoint, ':') + 3, '/') - endpoint;
    return true;
}

/* ---- One attempt ---- */

/* Returns a header of the last response, or "" if it is absent. */
static const char *last_header(const struct transfer *t, const char *name)
{
    const char *value = http_header(t->client->curl, name);
    return value ? value : "";
}

static bool append_body(struct transfer *t, const char *bytes, size_t length)
{
    if (t->status == 200 && !t->receiving) { /* the server sends the whole file, even if given a Range */
        t->received = t->progress_from = 0;
        if (ftruncate(t->fd, 0) != 0)
            return fail(&t->local_error, "cannot write to the cache: %m");
    }
    t->receiving = true;
    if ((long)length > t->file->size - t->received)
        return fail(&t->local_error, "the hub sent more than the %ld bytes that it announced", t->file->size);
    for (const char *end = bytes + length; bytes < end;) {
        ssize_t written = write(t->fd, bytes, end - bytes);
        if (written < 0)
            return fail(&t->local_error, "cannot write to the cache: %m");
        bytes += written;
        t->received += written;
    }
    long done = t->received - t->progress_from;
    progress_show(&t->progress, done / 1000000, (double)done / (double)(t->file->size - t->progress_from));
    return true;
}

/* libcurl's write callback. The body of an error or a redirect is discarded. */
static size_t on_body(char *bytes, size_t item_size, size_t length, void *context)
{
    struct transfer *t = context;
    curl_easy_getinfo(t->client->curl, CURLINFO_RESPONSE_CODE, &t->status);
    return (t->status != 200 && t->status != 206) || append_body(t, bytes, length) ? item_size * length : 0;
}

static void send_request(struct transfer *t, const char *url)
{
    struct hub_client *client = t->client;
    struct curl_slist *headers = curl_slist_append(NULL, "Accept-Encoding: identity");
    char *range = t->received ? xformat("%ld-", t->received) : NULL;
    t->sent_token = client->token && !client->token_refused &&
                    !strncmp(url, client->endpoint, client->origin_length) &&
                    url[client->origin_length] == '/';
    if (t->sent_token)
        headers = http_add_key(headers, client->token);
    CURL *curl = client->curl;
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, t->fd < 0 ? CURLOPT_NOBODY : CURLOPT_HTTPGET, 1L);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_RANGE, range);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, t);
    t->code = curl_easy_perform(curl);
    for (int i = 0; i < HEADERS; i++) {
        const char *value = http_header(curl, header_names[i]);
        if (value)
            snprintf(t->headers[i], sizeof t->headers[i], "%s", value);
    }
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &t->status);
    client->answered |= t->status != 0;
    curl_slist_free_all(headers);
    free(range);
}

/* Tells whether a HEAD request has all the metadata already. A large file's metadata comes with a redirect,
 * which must not be followed, because its URL may be signed for GET only. */
static bool has_metadata(const struct transfer *t)
{
    return t->fd < 0 && *t->headers[REPO_COMMIT] && *t->headers[LINKED_ETAG] && *t->headers[LINKED_SIZE];
}

/* Sends the request and follows its redirects. They are followed here, not by libcurl, so that send_request
 * can decide about the token and read the headers at each step. */
static void attempt(struct transfer *t)
{
    CURL *curl = t->client->curl;
    char *revision = curl_easy_escape(curl, t->file->revision, 0),
         *name = curl_easy_escape(curl, t->file->name, 0);
    char *url = xformat("%s/%s/resolve/%s/%s", t->client->endpoint, t->file->repo, revision, name);
    curl_free(revision);
    curl_free(name);
    memset(t->headers, 0, sizeof t->headers);
    t->receiving = false;
    for (int redirects = 0; !t->local_error.failed; redirects++) {
        send_request(t, url);
        char *next = NULL;
        curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &next);
        if (t->code || !next || has_metadata(t))
            break;
        if (redirects == MAX_REDIRECTS || !is_web_address(next))
            error_set(&t->local_error, "the hub's redirects do not lead to a file");
        free(url);
        url = xstrdup(next);
    }
    free(url);
    if (!t->code && t->fd >= 0 && t->status / 100 == 2 && t->received < t->file->size)
        t->code = CURLE_PARTIAL_FILE;
}

/* ---- Retries ---- */

/* Appends what is known about the token to an error about a private or gated model. Returns false. */
static bool append_token_hint(const struct hub_client *client, struct error *err)
{
    if (client->token_refused)
        error_append(err, "; the hub refused the token in %s", client->token_source);
    else if (client->token)
        error_append(err, "; the token in %s gives no access to it", client->token_source);
    else if (hub_flag(NO_TOKEN_VARIABLE, NULL))
        error_append(err, "; no token is sent while " NO_TOKEN_VARIABLE " is on");
    return false;
}

/* Sets the error for a failed attempt, and returns false. */
static bool set_error(const struct transfer *t, struct error *err)
{
    const char *code = last_header(t, "x-error-code");
    if (t->local_error.failed)
        return fail(err, "%s", t->local_error.message);
    if (t->code)
        return fail(err, "%s: %s", t->client->endpoint, curl_easy_strerror(t->code));
    if (!strcmp(code, "RevisionNotFound"))
        return fail(err, "the model has no revision '%s'", t->file->revision);
    if (!strcmp(code, "EntryNotFound"))
        return fail(err, "the model has no such file");
    if (!strcmp(code, "GatedRepo"))
        return fail(err, "the model is gated: accept its terms at %s/%s, and set HF_TOKEN",
                    t->client->endpoint, t->file->repo) ||
               append_token_hint(t->client, err);
    if (!strcmp(code, "RepoNotFound") || t->status == 401)
        return fail(err, "no such model on the hub, or a private one that needs %s HF_TOKEN",
                    t->client->token ? "another" : "an") ||
               append_token_hint(t->client, err);
    const char *meaning = t->status == 404   ? ": no such model, revision or file"
                          : t->status == 403 ? ": access is refused"
                                             : "";
    return fail(err, "%s answered HTTP %ld%s", t->client->endpoint, t->status, meaning);
}

static bool is_retryable(const struct transfer *t)
{
    if (t->local_error.failed || t->code == CURLE_PEER_FAILED_VERIFICATION || t->code == CURLE_URL_MALFORMAT)
        return false;
    if (t->code == CURLE_COULDNT_RESOLVE_HOST || t->code == CURLE_COULDNT_CONNECT ||
        t->code == CURLE_OPERATION_TIMEDOUT)
        return t->client->answered; /* with no network at all, fail immediately */
    return t->code || t->status == 408 || t->status == 429 || t->status == 500 ||
           (t->status >= 502 && t->status <= 504);
}

/* Returns the seconds that the server asks the client to wait, from Retry-After or from the reset time in the
 * hub's RateLimit header. Returns 0 if the server does not say. */
static double requested_wait(const struct transfer *t)
{
    if (*last_header(t, "retry-after"))
        return http_retry_after(t->client->curl);
    const char *reset = strstr(last_header(t, "ratelimit"), "t=");
    return reset && t->status == 429 ? (double)strtol(reset + 2, NULL, 10) : 0;
}

/* Repeats an attempt without the token if that was rejected. The hub answers 401 to an expired or revoked
 * token, even for a public model. */
static void attempt_with_token_fallback(struct transfer *t)
{
    attempt(t);
    if (t->status != 401 || !t->sent_token)
        return;
    t->client->token_refused = true;
    note("the hub refused the token in %s, which may have expired; trying without it",
         t->client->token_source);
    attempt(t);
}

/* Makes up to ATTEMPTS attempts, with exponential backoff or any longer wait that the server asks for. Gives
 * up if that wait is over MAX_WAIT_SECONDS. */
static bool attempt_with_retries(struct transfer *t, struct error *err)
{
    long furthest = t->received;
    for (int failures = 0;; failures++) {
        attempt_with_token_fallback(t);
        if (!t->local_error.failed && !t->code &&
            (t->status / 100 == 2 || (t->status < 400 && has_metadata(t))))
            return true;
        if (t->received > furthest) { /* a download that makes progress may be retried any number of times */
            furthest = t->received;
            failures = 0;
        }
        double wait = MAX(requested_wait(t), FIRST_WAIT_SECONDS * (1 << failures));
        if (!is_retryable(t) || failures + 1 == ATTEMPTS || wait > MAX_WAIT_SECONDS)
            return set_error(t, err);
        struct error cause;
        set_error(t, &cause);
        note("%s: %s; trying again in %g s", t->file->name, cause.message, wait);
        long milliseconds = (long)(1000 * wait);
        nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
    }
}

/* ---- The client ---- */

struct hub_client *hub_client_open(struct error *err)
{
    struct hub_client *client = xcalloc(1, sizeof *client);
    const char *certificates = hub_setting("SSL_CERT_FILE", "CURL_CA_BUNDLE");
    if (!find_endpoint(client, err) || !find_token(client, err) ||
        !((client->curl = http_open(on_body, certificates)) || fail(err, "libcurl did not start"))) {
        hub_client_close(client);
        return NULL;
    }
    const char *timeout = hub_setting("HF_HUB_DOWNLOAD_TIMEOUT", NULL);
    long stall = timeout ? strtol(timeout, NULL, 10) : 0;
    CURL *curl = client->curl;
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, stall > 0 ? stall : STALL_SECONDS);
    return client;
}

void hub_client_close(struct hub_client *client)
{
    if (!client)
        return;
    curl_easy_cleanup(client->curl);
    free(client->endpoint);
    free(client->token);
    free(client->token_source);
    free(client);
}

bool hub_has_answered(const struct hub_client *client)
{
    return client && client->answered;
}

static bool read_metadata(struct transfer *t, struct hub_file *file, struct error *err)
{
    char quoted[sizeof *t->headers], *etag = quoted, *end;
    snprintf(quoted, sizeof quoted, "%s",
             *t->headers[LINKED_ETAG] ? t->headers[LINKED_ETAG] : last_header(t, "etag"));
    const char *size = *t->headers[LINKED_SIZE] ? t->headers[LINKED_SIZE] : last_header(t, "content-length");
    /* An ETag is in quotes, and a weak one has W/ before them. */
    etag += strspn(etag, "W/\"");
    etag[strcspn(etag, "\"")] = '\0';
    file->size = strtol(size, &end, 10);
    if (!is_hex(t->headers[REPO_COMMIT], COMMIT_DIGITS))
        return fail(err, "the answer of %s names no commit; is it a hub?", t->client->endpoint);
    if (!is_hex(etag, SHA256_DIGITS) && !is_hex(etag, GIT_BLOB_DIGITS))
        return fail(err, "the hub's ETag, '%s', is not a checksum", etag);
    if (end == size || *end || file->size < 0)
        return fail(err, "the hub did not give the file's size");
    memcpy(file->commit, t->headers[REPO_COMMIT], sizeof file->commit);
    memcpy(file->etag, etag, strlen(etag) + 1);
    return true;
}

enum hub_outcome hub_get_metadata(struct hub_client *client, struct hub_file *file, struct error *err)
{
    struct transfer t = {.client = client, .file = file, .fd = -1};
    if (attempt_with_retries(&t, err))
        return read_metadata(&t, file, err) ? HUB_FOUND : HUB_FAILED;
    const char *code = last_header(&t, "x-error-code"); /* a mirror may omit this header */
    return t.status == 404 && (!*code || !strcmp(code, "EntryNotFound")) ? HUB_ABSENT : HUB_FAILED;
}

bool hub_download(struct hub_client *client, const struct hub_file *file, int fd, struct error *err)
{
    struct transfer t = {.client = client, .file = file, .fd = fd, .progress = progress_begin("MB")};
    t.received = t.progress_from = lseek(fd, 0, SEEK_END);
    if (t.received >= file->size)
        return true;
    if (t.received)
        note("%s: resuming %s at byte %ld of %ld", file->repo, file->name, t.received, file->size);
    else if (file->size >= 1000000)
        note("%s: fetching %s (%.0f MB)", file->repo, file->name, (double)file->size / 1e6);
    return attempt_with_retries(&t, err);
}
