/* A hosted model's settings, which are the items of an api: spec, and the request body that they produce. */
#pragma once

#include "api/api_url.h"
#include "api/budget.h"

/* `completions` sends the raw prompt, for a base model. Ollama applies the model's chat template there too.
 * The numbers of an endpoint and of a reasoning effort are hashed into player ids, so only append words. */
#define ENDPOINT_WORDS "chat|completions"
enum endpoint { ENDPOINT_CHAT, ENDPOINT_COMPLETIONS };

/* How reasoning is requested: by `reasoning_effort`, or by OpenRouter's `reasoning` object. */
#define DIALECT_WORDS "openai|openrouter"
enum dialect { DIALECT_OPENAI, DIALECT_OPENROUTER };

/* The request's name for the limit on output tokens. */
#define LIMIT_FIELD_WORDS "max_tokens|max_completion_tokens"
enum limit_field { LIMIT_MAX_TOKENS, LIMIT_MAX_COMPLETION_TOKENS };

/* The reasoning effort. The code needs names for only the first two. */
#define EFFORT_WORDS "none|on|minimal|low|medium|high|xhigh|max"
enum { EFFORT_NONE, EFFORT_ON };

/* Start from API_DEFAULTS. Unless the user gave them, the prices, dialect, effort and limit_field are
 * negative, and the token limits are 0. */
struct api_settings {
    const char *model, *url, *provider;
    int endpoint, dialect, effort, limit_field; /* each the index of a word above */
    long max_tokens, reasoning_tokens;
    bool stream;
    double prompt_price, completion_price; /* dollars for a million tokens */
    long requests;                         /* how many may be in flight */
    long tries;                            /* for each call */
    double wait;                           /* seconds before the first retry */
    double timeout;                        /* seconds for a whole request */
    double silence;                        /* seconds between the bytes of a stream */

    struct budget *budget;
    bool dry_run; /* nothing will be sent, so no key is needed */
};

#define API_DEFAULTS                                                                                   \
    .url = OPENROUTER_URL, .dialect = -1, .limit_field = -1, .effort = -1, .stream = true,             \
    .prompt_price = -1, .completion_price = -1, .requests = 8, .tries = 7, .wait = 2, .timeout = 3600, \
    .silence = 600

/* The spec's items, as rows of an option table. */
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

/* Chooses the dialect and the limit's field from the host, unless the user gave them. Then checks that the
 * settings agree with each other. */
bool api_settings_resolve(struct api_settings *settings, const struct api_url *address, struct error *err);

bool api_uses_reasoning(const struct api_settings *settings);

/* The cost in dollars at the user's prices; NAN if the user gave none. */
double api_price(const struct api_settings *settings, double prompt_tokens, double output_tokens);

/* The parts of a request that can change from one try to the next. */
struct request_body {
    const char *prompt;
    double temperature; /* NAN to omit */
    long top_k, limit;  /* 0 to omit */
    enum limit_field limit_field;
};

/* Appends the request's JSON body. */
void api_write_request(const struct api_settings *settings, const struct request_body *body,
                       struct str *json);
