#include "api/api_url.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

#include "base/http.h"
#include "base/memory.h"

/* A shorter key is a placeholder, and redacting it could damage a move. */
enum { SHORTEST_SECRET = 6 };

/* Returns a copy that the caller frees, or NULL if the URL has no such part. */
static char *part_of(CURLU *url, CURLUPart which)
{
    char *part = NULL, *copy = curl_url_get(url, which, &part, 0) ? NULL : xstrdup(part);
    curl_free(part);
    return copy;
}

static bool has_part(CURLU *url, CURLUPart which)
{
    char *part = part_of(url, which);
    bool found = part;
    free(part);
    return found;
}

static bool is_loopback(const char *host)
{
    struct in_addr numbers;
    return !strcmp(host, "localhost") || !strcmp(host, "[::1]") ||
           (inet_pton(AF_INET, host, &numbers) == 1 && ntohl(numbers.s_addr) >> 24 == 127);
}

/* A dot becomes one underscore and a hyphen two, so that a-b.org cannot get the key of a.b.org. A host with
 * any other punctuation gets a name that a shell cannot set. */
static char *variable_for(const char *host)
{
    struct str name = {0};
    str_puts(&name, "CHESSPIPE_KEY_");
    for (const char *c = host; *c; c++)
        if (*c == '.' || *c == '-' || *c == '_')
            str_puts(&name, *c == '.' ? "_" : *c == '-' ? "__" : "%");
        else
            str_putc(&name, (char)toupper((unsigned char)*c));
    return name.data;
}

static bool find_key(struct api_url *a, struct error *err)
{
    a->openrouter = !strcmp(a->host, "openrouter.ai");
    a->openai = !strcmp(a->host, "api.openai.com");
    a->needs_key = a->openrouter || a->openai;
    a->variable = !a->needs_key ? variable_for(a->host)
                                : xstrdup(a->openrouter ? "OPENROUTER_API_KEY" : "OPENAI_API_KEY");
    if (!http_trim_key(getenv(a->variable), &a->key))
        return fail(err, "%s is not one word", a->variable);
    if (a->key && !a->loopback && strncmp(a->base, "https:", strlen("https:")) != 0)
        return fail(err, "%s would cross the network unencrypted; use https://, or a tunnel to localhost",
                    a->variable);
    return true;
}

static void drop_ending(char *text, const char *ending)
{
    size_t length = strlen(text), size = strlen(ending);
    if (length > size && !strcmp(text + length - size, ending))
        text[length - size] = '\0';
}

bool api_url_read(struct api_url *a, const char *text, struct error *err)
{
    CURLU *url = curl_url();
    if (!curl_url_set(url, CURLUPART_URL, text, 0))
        a->base = part_of(url, CURLUPART_URL), a->host = part_of(url, CURLUPART_HOST);
    bool more = has_part(url, CURLUPART_USER) || has_part(url, CURLUPART_PASSWORD) ||
                has_part(url, CURLUPART_QUERY) || has_part(url, CURLUPART_FRAGMENT);
    curl_url_cleanup(url);
    if (!a->host || !a->base || (strncmp(a->base, "https://", 8) != 0 && strncmp(a->base, "http://", 7) != 0))
        return fail(err, "url is not an http:// or https:// address");
    if (more)
        return fail(err, "url may hold no user, password or query; a key comes from the environment only");
    static const char *const endings[] = {"/", "/chat/completions", "/completions"};
    for (int i = 0; i < LENGTH(endings); i++)
        drop_ending(a->base, endings[i]);
    for (char *c = a->host; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    a->loopback = is_loopback(a->host);
    return find_key(a, err);
}

void api_url_free(struct api_url *a)
{
    free(a->base);
    free(a->host);
    free(a->variable);
    free(a->key);
}

bool api_url_has_secret(const struct api_url *a)
{
    return a->key && strlen(a->key) >= SHORTEST_SECRET;
}

void api_url_redact(const struct api_url *a, struct str *text)
{
    if (!api_url_has_secret(a) || !text->length)
        return;
    size_t size = strlen(a->key);
    struct str clean = {0};
    const char *rest = text->data, *end = rest + text->length;
    for (const char *found; (found = memmem(rest, end - rest, a->key, size)); rest = found + size) {
        str_append(&clean, rest, found - rest);
        str_puts(&clean, "[key]");
    }
    str_append(&clean, rest, end - rest);
    str_free(text);
    *text = clean;
}
