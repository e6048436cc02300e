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
    size_t origin_length; /* of its scheme, host and port */
    char *token;          /* or NULL */
    char *token_source;   /* the variable or file that it came from */
    bool token_refused;   /* by the hub; it is not sent again */
    bool answered;
};

/* The headers that describe a file. The hub may send them with a redirect, so they are copied. */
enum { REPO_COMMIT, LINKED_ETAG, LINKED_SIZE, HEADERS };
static const char *const header_names[HEADERS] = {"x-repo-commit", "x-linked-etag", "x-linked-size"};

/* One attempt, with its redirects. */
struct exchange {
    struct hub_client *client;
    const struct hub_file *file;
    int fd; /* negative for HEAD */
    long have;
    bool receiving;
    bool sent_token; /* with the last request */
    struct progress progress;
    long progress_from;

    CURLcode code;
    long status;
    char headers[HEADERS][128];
    struct error fault; /* ours, which no retry would mend */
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

/* A header of the last response; empty if absent. */
static const char *last_header(const struct exchange *x, const char *name)
{
    const char *value = http_header(x->client->curl, name);
    return value ? value : "";
}

static bool save(struct exchange *x, const char *bytes, size_t length)
{
    if (x->status == 200 && !x->receiving) { /* the whole file, whatever range was asked for */
        x->have = x->progress_from = 0;
        if (ftruncate(x->fd, 0) != 0)
            return fail(&x->fault, "cannot write to the cache: %m");
    }
    x->receiving = true;
    if ((long)length > x->file->size - x->have)
        return fail(&x->fault, "the hub sent more than the %ld bytes that it announced", x->file->size);
    for (const char *end = bytes + length; bytes < end;) {
        ssize_t written = write(x->fd, bytes, end - bytes);
        if (written < 0)
            return fail(&x->fault, "cannot write to the cache: %m");
        bytes += written;
        x->have += written;
    }
    long done = x->have - x->progress_from;
    progress_show(&x->progress, done / 1000000, (double)done / (double)(x->file->size - x->progress_from));
    return true;
}

static size_t on_body(char *bytes, size_t one, size_t length, void *context)
{
    struct exchange *x = context;
    curl_easy_getinfo(x->client->curl, CURLINFO_RESPONSE_CODE, &x->status);
    return (x->status != 200 && x->status != 206) || save(x, bytes, length) ? one * length : 0;
}

static void send_request(struct exchange *x, const char *url)
{
    struct hub_client *client = x->client;
    struct curl_slist *headers = curl_slist_append(NULL, "Accept-Encoding: identity");
    char *range = x->have ? xformat("%ld-", x->have) : NULL;
    x->sent_token = client->token && !client->token_refused &&
                    !strncmp(url, client->endpoint, client->origin_length) &&
                    url[client->origin_length] == '/';
    if (x->sent_token)
        headers = http_add_key(headers, client->token);
    CURL *curl = client->curl;
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, x->fd < 0 ? CURLOPT_NOBODY : CURLOPT_HTTPGET, 1L);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_RANGE, range);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, x);
    x->code = curl_easy_perform(curl);
    for (int i = 0; i < HEADERS; i++) {
        const char *value = http_header(curl, header_names[i]);
        if (value)
            snprintf(x->headers[i], sizeof x->headers[i], "%s", value);
    }
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &x->status);
    client->answered |= x->status != 0;
    curl_slist_free_all(headers);
    free(range);
}

/* A large file is described by the redirect itself, whose address may be signed for GET alone. */
static bool is_described(const struct exchange *x)
{
    return x->fd < 0 && *x->headers[REPO_COMMIT] && *x->headers[LINKED_ETAG] && *x->headers[LINKED_SIZE];
}

static void attempt(struct exchange *x)
{
    CURL *curl = x->client->curl;
    char *revision = curl_easy_escape(curl, x->file->revision, 0),
         *name = curl_easy_escape(curl, x->file->name, 0);
    char *url = xformat("%s/%s/resolve/%s/%s", x->client->endpoint, x->file->repo, revision, name);
    curl_free(revision);
    curl_free(name);
    memset(x->headers, 0, sizeof x->headers);
    x->receiving = false;
    for (int redirects = 0; !x->fault.failed; redirects++) {
        send_request(x, url);
        char *next = NULL;
        curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &next);
        if (x->code || !next || is_described(x))
            break;
        if (redirects == MAX_REDIRECTS || !is_web_address(next))
            error_set(&x->fault, "the hub's redirects do not lead to a file");
        free(url);
        url = xstrdup(next);
    }
    free(url);
    if (!x->code && x->fd >= 0 && x->status / 100 == 2 && x->have < x->file->size)
        x->code = CURLE_PARTIAL_FILE;
}

/* ---- Retries ---- */

/* Ends a message about a model that only some accounts may read. */
static bool explain_token(const struct hub_client *client, struct error *err)
{
    if (client->token_refused)
        error_append(err, "; the hub refused the token in %s", client->token_source);
    else if (client->token)
        error_append(err, "; the token in %s gives no access to it", client->token_source);
    else if (hub_flag(NO_TOKEN_VARIABLE, NULL))
        error_append(err, "; no token is sent while " NO_TOKEN_VARIABLE " is on");
    return false;
}

static bool explain(const struct exchange *x, struct error *err)
{
    const char *code = last_header(x, "x-error-code");
    if (x->fault.failed)
        return fail(err, "%s", x->fault.message);
    if (x->code)
        return fail(err, "%s: %s", x->client->endpoint, curl_easy_strerror(x->code));
    if (!strcmp(code, "RevisionNotFound"))
        return fail(err, "the model has no revision '%s'", x->file->revision);
    if (!strcmp(code, "EntryNotFound"))
        return fail(err, "the model has no such file");
    if (!strcmp(code, "GatedRepo"))
        return fail(err, "the model is gated: accept its terms at %s/%s, and set HF_TOKEN",
                    x->client->endpoint, x->file->repo) ||
               explain_token(x->client, err);
    if (!strcmp(code, "RepoNotFound") || x->status == 401)
        return fail(err, "no such model on the hub, or a private one that needs %s HF_TOKEN",
                    x->client->token ? "another" : "an") ||
               explain_token(x->client, err);
    const char *meaning = x->status == 404   ? ": no such model, revision or file"
                          : x->status == 403 ? ": access is refused"
                                             : "";
    return fail(err, "%s answered HTTP %ld%s", x->client->endpoint, x->status, meaning);
}

static bool may_pass(const struct exchange *x)
{
    if (x->fault.failed || x->code == CURLE_PEER_FAILED_VERIFICATION || x->code == CURLE_URL_MALFORMAT)
        return false;
    if (x->code == CURLE_COULDNT_RESOLVE_HOST || x->code == CURLE_COULDNT_CONNECT ||
        x->code == CURLE_OPERATION_TIMEDOUT)
        return x->client->answered; /* with no network at all, say so at once */
    return x->code || x->status == 408 || x->status == 429 || x->status == 500 ||
           (x->status >= 502 && x->status <= 504);
}

/* The seconds that the server asks us to wait; 0 if it does not say. */
static double wait_asked(const struct exchange *x)
{
    if (*last_header(x, "retry-after"))
        return http_retry_after(x->client->curl);
    const char *reset = strstr(last_header(x, "ratelimit"), "t=");
    return reset && x->status == 429 ? (double)strtol(reset + 2, NULL, 10) : 0;
}

/* The hub answers 401 to an expired or revoked token, even for a model that needs none. */
static void attempt_with_fallback(struct exchange *x)
{
    attempt(x);
    if (x->status != 401 || !x->sent_token)
        return;
    x->client->token_refused = true;
    note("the hub refused the token in %s, which may have expired; trying without it",
         x->client->token_source);
    attempt(x);
}

static bool persist(struct exchange *x, struct error *err)
{
    long furthest = x->have;
    for (int failures = 0;; failures++) {
        attempt_with_fallback(x);
        if (!x->fault.failed && !x->code && (x->status / 100 == 2 || (x->status < 400 && is_described(x))))
            return true;
        if (x->have > furthest) { /* a download that is getting somewhere may break any number of times */
            furthest = x->have;
            failures = 0;
        }
        double wait = MAX(wait_asked(x), FIRST_WAIT_SECONDS * (1 << failures));
        if (!may_pass(x) || failures + 1 == ATTEMPTS || wait > MAX_WAIT_SECONDS)
            return explain(x, err);
        struct error cause;
        explain(x, &cause);
        note("%s: %s; trying again in %g s", x->file->name, cause.message, wait);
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

static bool read_description(struct exchange *x, struct hub_file *file, struct error *err)
{
    char quoted[sizeof *x->headers], *etag = quoted, *end;
    snprintf(quoted, sizeof quoted, "%s",
             *x->headers[LINKED_ETAG] ? x->headers[LINKED_ETAG] : last_header(x, "etag"));
    const char *size = *x->headers[LINKED_SIZE] ? x->headers[LINKED_SIZE] : last_header(x, "content-length");
    etag += strspn(etag, "W/\"");
    etag[strcspn(etag, "\"")] = '\0';
    file->size = strtol(size, &end, 10);
    if (!is_hex(x->headers[REPO_COMMIT], COMMIT_DIGITS))
        return fail(err, "the answer of %s names no commit; is it a hub?", x->client->endpoint);
    if (!is_hex(etag, SHA256_DIGITS) && !is_hex(etag, GIT_BLOB_DIGITS))
        return fail(err, "the hub's ETag, '%s', is not a checksum", etag);
    if (end == size || *end || file->size < 0)
        return fail(err, "the hub did not give its size");
    memcpy(file->commit, x->headers[REPO_COMMIT], sizeof file->commit);
    memcpy(file->etag, etag, strlen(etag) + 1);
    return true;
}

enum hub_outcome hub_describe(struct hub_client *client, struct hub_file *file, struct error *err)
{
    struct exchange x = {.client = client, .file = file, .fd = -1};
    if (persist(&x, err))
        return read_description(&x, file, err) ? HUB_FOUND : HUB_FAILED;
    const char *code = last_header(&x, "x-error-code"); /* a mirror may leave it out */
    return x.status == 404 && (!*code || !strcmp(code, "EntryNotFound")) ? HUB_ABSENT : HUB_FAILED;
}

bool hub_download(struct hub_client *client, const struct hub_file *file, int fd, struct error *err)
{
    struct exchange x = {.client = client, .file = file, .fd = fd, .progress = progress_begin("MB")};
    x.have = x.progress_from = lseek(fd, 0, SEEK_END);
    if (x.have >= file->size)
        return true;
    if (x.have)
        note("%s: resuming %s at byte %ld of %ld", file->repo, file->name, x.have, file->size);
    else if (file->size >= 1000000)
        note("%s: fetching %s (%.0f MB)", file->repo, file->name, (double)file->size / 1e6);
    return persist(&x, err);
}
