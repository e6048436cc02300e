/* What a user may say of a model behind an API, and what follows from that alone. */
#pragma once

#include "api/api_url.h"
#include "api/budget.h"

#define ENDPOINT_WORDS "chat|completions"
enum endpoint { ENDPOINT_CHAT, ENDPOINT_COMPLETIONS };

#define DIALECT_WORDS "openai|openrouter"
enum dialect { DIALECT_OPENAI, DIALECT_OPENROUTER };

#define LIMIT_FIELD_WORDS "max_tokens|max_completion_tokens"
enum limit_field { LIMIT_MAX_TOKENS, LIMIT_MAX_COMPLETION_TOKENS };

#define EFFORT_WORDS "none|on|minimal|low|medium|high|xhigh|max"
enum { EFFORT_NONE, EFFORT_ON };

/* A number or a choice that was not given is negative, but for the limits on tokens, which are 0. */
struct api_settings {
    const char *model, *url, *provider;
    int endpoint, dialect, effort, limit_field;
    long max_tokens, reasoning_tokens;
    bool stream;
    double prompt_price, completion_price; /* dollars for a million tokens */
    long requests, tries;
    double wait, timeout, silence; /* seconds */

    struct budget *purse;
    bool dry_run; /* nothing will be sent, so no key is needed */
};

#define API_DEFAULTS                                                                                   \
    .url = OPENROUTER_URL, .dialect = -1, .limit_field = -1, .effort = -1, .stream = true,             \
    .prompt_price = -1, .completion_price = -1, .requests = 8, .tries = 7, .wait = 2, .timeout = 3600, \
    .silence = 600

// clang-format off
#define API_ITEMS(s) \
    OPT_STRING("url", &(s)->url, "", ""), \
    OPT_CHOICE("endpoint", &(s)->endpoint, ENDPOINT_WORDS, ""), \
    OPT_CHOICE("dialect", &(s)->dialect, DIALECT_WORDS, ""), \
    OPT_STRING("provider", &(s)->provider, "", ""), \
    OPT_CHOICE("reasoning", &(s)->effort, EFFORT_WORDS, ""), \
    OPT_LONG("reasoning-tokens", &(s)->reasoning_tokens, 1, 1e7, ""), \
    OPT_LONG("max-tokens", &(s)->max_tokens, 1, 1e7, ""), \
    OPT_CHOICE("limit-field", &(s)->limit_field, LIMIT_FIELD_WORDS, ""), \
    OPT_FLAG("stream", &(s)->stream, ""), \
    OPT_DOUBLE("prompt-price", &(s)->prompt_price, 0, 1e6, ""), \
    OPT_DOUBLE("completion-price", &(s)->completion_price, 0, 1e6, ""), \
    OPT_LONG("requests", &(s)->requests, 1, 256, ""), \
    OPT_LONG("tries", &(s)->tries, 1, 100, ""), \
    OPT_DOUBLE("wait", &(s)->wait, 0, 300, ""), \
    OPT_DOUBLE("timeout", &(s)->timeout, 0.01, 1e5, ""), \
    OPT_DOUBLE("silence", &(s)->silence, 0.01, 1e5, "")
// clang-format on

/* Fills in the dialect and the limit's field, where they were not given, by the host; then checks the whole.
 */
bool api_settings_resolve(struct api_settings *settings, const struct api_url *address, struct error *err);

bool api_uses_reasoning(const struct api_settings *settings);
double api_price(const struct api_settings *settings, double prompt_tokens,
                 double output_tokens); /* NAN with no prices */

struct request_body {
    const char *prompt;
    double temperature; /* NAN leaves it out */
    long top_k, limit;  /* 0 leaves each out */
    enum limit_field limit_field;
};

void api_write_request(const struct api_settings *settings, const struct request_body *body,
                       struct str *json);
