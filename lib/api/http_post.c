#include "api/http_post.h"

#include <string.h>

#include "base/http.h"
#include "base/memory.h"
#include "base/progress.h"

static size_t on_body(char *bytes, size_t one, size_t length, void *context)
{
    struct http_post *post = context;
    if (!post->begun) {
        const char *type = NULL;
        curl_easy_getinfo(post->curl, CURLINFO_CONTENT_TYPE, &type);
        post->streamed = type && strcasestr(type, "text/event-stream");
    }
    post->begun = true;
    post->last_bytes_at = clock_seconds();
    return completion_feed(&post->completion, bytes, length, post->streamed) ? one * length : 0;
}

/* libcurl calls this at least once a second, and a non-zero result aborts the transfer. The limit on silence
 * applies only to streams, because any other reply sends nothing until it is complete. */
static int on_progress(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    (void)a, (void)b, (void)c, (void)d;
    struct http_post *post = context;
    post->silent = post->settings->stream && clock_seconds() - post->last_bytes_at > post->settings->silence;
    return post->silent || !post->is_wanted(post->context);
}

static void open_handle(struct http_post *post)
{
    CURL *curl = post->curl = http_open(on_body, getenv("SSL_CERT_FILE"));
    if (!curl)
        die("libcurl did not start");
    char *url = xformat("%s/%s", post->address->base,
                        post->settings->endpoint == ENDPOINT_CHAT ? "chat/completions" : "completions");
    curl_easy_setopt(curl, CURLOPT_URL, url);
    free(url);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(1000 * post->settings->timeout));
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, post);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, post);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (post->address->loopback) /* a proxy could read the key, which may be unencrypted here */
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
}

/* Two statuses need a closer look. OpenRouter's 402 is transient if it has Retry-After, which means that the
 * requests in flight have used up an allowance. OpenAI's 429 is permanent if the account is empty. */
static bool is_denied(const struct http_post *post)
{
    return post->status == 401 || completion_error_has(&post->completion, "insufficient_quota") ||
           (post->status == 402 && !http_header(post->curl, "Retry-After"));
}

/* Reports the HTTP status first, then a transport error, then a fault in the body. */
static void classify_failure(struct http_post *post, CURLcode code)
{
    struct completion *c = &post->completion;
    struct str cause = {0};
    if ((post->denied = is_denied(post)))
        c->fault = FAILURE_PERMANENT;
    if (post->status && post->status != 200) {
        c->fault = !post->denied && (status_is_transient(post->status) || post->status == 402)
                       ? FAILURE_TRANSIENT
                       : FAILURE_PERMANENT;
        str_printf(&cause, "HTTP %ld%s%s", post->status, c->reported ? ": " : "",
                   c->reported ? c->cause.data : "");
    } else if (code && code != CURLE_WRITE_ERROR && c->fault && !c->reported) {
        c->fault = code == CURLE_PEER_FAILED_VERIFICATION ? FAILURE_PERMANENT : FAILURE_TRANSIENT;
        str_puts(&cause, post->silent ? "the stream went silent" : curl_easy_strerror(code));
    } else {
        return;
    }
    str_free(&c->cause);
    c->cause = cause;
}

void http_post_send(struct http_post *post, const char *body)
{
    if (!post->curl)
        open_handle(post);
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    headers = curl_slist_append(headers, "Expect:");
    if (post->address->key)
        headers = http_add_key(headers, post->address->key);
    curl_easy_setopt(post->curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(post->curl, CURLOPT_POSTFIELDS, body);
    completion_begin(&post->completion);
    post->begun = post->silent = false;
    post->last_bytes_at = clock_seconds();

    CURLcode code = curl_easy_perform(post->curl);
    curl_off_t sent = 0;
    curl_easy_getinfo(post->curl, CURLINFO_SIZE_UPLOAD_T, &sent);
    post->sent = sent > 0;
    curl_easy_getinfo(post->curl, CURLINFO_RESPONSE_CODE, &post->status);
    post->retry_after = http_retry_after(post->curl);
    curl_slist_free_all(headers);
    completion_end(&post->completion);
    classify_failure(post, code);
    api_url_redact(post->address, &post->completion.content);
    api_url_redact(post->address, &post->completion.cause);
}

void http_post_free(struct http_post *post)
{
    curl_easy_cleanup(post->curl);
    completion_free(&post->completion);
}
