#include "api/http_post.h"

#include <string.h>

#include "base/http.h"
#include "base/memory.h"
#include "base/progress.h"

static size_t on_body(char *bytes, size_t one, size_t length, void *context)
{
    struct http_post *t = context;
    if (!t->begun) {
        const char *type = NULL;
        curl_easy_getinfo(t->curl, CURLINFO_CONTENT_TYPE, &type);
        t->streamed = type && strcasestr(type, "text/event-stream");
    }
    t->begun = true;
    t->heard = clock_seconds();
    return completion_feed(&t->completion, bytes, length, t->streamed) ? one * length : 0;
}

/* Called at least once a second. A reply that is not streamed is silent until it is whole. */
static int on_tick(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    (void)a, (void)b, (void)c, (void)d;
    struct http_post *t = context;
    t->silent = t->settings->stream && clock_seconds() - t->heard > t->settings->silence;
    return t->silent || !t->is_wanted(t->context);
}

static void prepare(struct http_post *t)
{
    CURL *curl = t->curl = http_open(on_body, getenv("SSL_CERT_FILE"));
    if (!curl)
        die("libcurl did not start");
    char *url = xformat("%s/%s", t->address->base,
                        t->settings->endpoint == ENDPOINT_CHAT ? "chat/completions" : "completions");
    curl_easy_setopt(curl, CURLOPT_URL, url);
    free(url);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(1000 * t->settings->timeout));
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, t);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_tick);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, t);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (t->address->loopback) /* a proxy would read the key */
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
}

/* OpenRouter's 402 passes if it has a Retry-After: the requests under way have filled an allowance. OpenAI's
 * 429 does not if the account is empty. */
static bool is_denied(const struct http_post *t)
{
    return t->status == 401 || completion_error_has(&t->completion, "insufficient_quota") ||
           (t->status == 402 && !http_header(t->curl, "Retry-After"));
}

/* Reports the HTTP status first, then a transport error, then a fault in the body. */
static void judge(struct http_post *t, CURLcode code)
{
    struct completion *c = &t->completion;
    struct str cause = {0};
    if ((t->denied = is_denied(t)))
        c->fault = FAILURE_PERMANENT;
    if (t->status && t->status != 200) {
        c->fault = !t->denied && (status_is_transient(t->status) || t->status == 402) ? FAILURE_TRANSIENT
                                                                                      : FAILURE_PERMANENT;
        str_printf(&cause, "HTTP %ld%s%s", t->status, c->reported ? ": " : "",
                   c->reported ? c->cause.data : "");
    } else if (code && code != CURLE_WRITE_ERROR && c->fault && !c->reported) {
        c->fault = code == CURLE_PEER_FAILED_VERIFICATION ? FAILURE_PERMANENT : FAILURE_TRANSIENT;
        str_puts(&cause, t->silent ? "it fell silent" : curl_easy_strerror(code));
    } else {
        return;
    }
    str_free(&c->cause);
    c->cause = cause;
}

void http_post_send(struct http_post *t, const char *body)
{
    if (!t->curl)
        prepare(t);
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    headers = curl_slist_append(headers, "Expect:");
    if (t->address->key)
        headers = http_add_key(headers, t->address->key);
    curl_easy_setopt(t->curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(t->curl, CURLOPT_POSTFIELDS, body);
    completion_begin(&t->completion);
    t->begun = t->silent = false;
    t->heard = clock_seconds();

    CURLcode code = curl_easy_perform(t->curl);
    curl_off_t sent = 0;
    curl_easy_getinfo(t->curl, CURLINFO_SIZE_UPLOAD_T, &sent);
    t->sent = sent > 0;
    curl_easy_getinfo(t->curl, CURLINFO_RESPONSE_CODE, &t->status);
    t->retry_after = http_retry_after(t->curl);
    curl_slist_free_all(headers);
    completion_end(&t->completion);
    judge(t, code);
    api_url_redact(t->address, &t->completion.content);
    api_url_redact(t->address, &t->completion.cause);
}

void http_post_free(struct http_post *t)
{
    curl_easy_cleanup(t->curl);
    completion_free(&t->completion);
}
