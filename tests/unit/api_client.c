/* The request bodies and defaults for real hosts, which tests cannot contact. Nothing is sent. */
#include "api/settings.h"
#include "check.h"

static bool request_contains(const char *url, int endpoint, const char *text)
{
    struct error err = {0};
    struct api_url address = {0};
    struct api_settings s = {API_DEFAULTS, .model = "m", .endpoint = endpoint};
    REQUIRE(api_url_read(&address, url, &err) && api_settings_resolve(&s, &address, &err), err);
    struct str json = {0};
    api_write_request(&s, &(struct request_body){"Move.", .limit = 9, .limit_field = s.limit_field}, &json);
    bool found = strstr(json.data, text);
    str_free(&json);
    api_url_free(&address);
    return found;
}

static void the_host_decides_the_token_limits_field(void)
{
    CHECK(request_contains("https://api.openai.com/v1", ENDPOINT_CHAT, "\"max_completion_tokens\":9"));
    CHECK(request_contains("https://api.openai.com/v1", ENDPOINT_COMPLETIONS, "\"max_tokens\":9"));
    CHECK(request_contains(OPENROUTER_URL, ENDPOINT_CHAT, "\"max_tokens\":9"));
    CHECK(request_contains("http://localhost:11434/v1", ENDPOINT_CHAT, "\"max_tokens\":9"));
}

/* OpenAI's client allows 600 s, and xAI's examples 3,600 s. */
static void default_timeouts_allow_slow_reasoning(void)
{
    const struct api_settings s = {API_DEFAULTS};
    CHECK(s.silence >= 600 && s.timeout >= 3600);
}

int main(void)
{
    RUN(the_host_decides_the_token_limits_field);
    RUN(default_timeouts_allow_slow_reasoning);
    return tests_status();
}
