#include "api/settings.h"

#include <math.h>
#include <string.h>

#include "base/emit.h"
#include "base/options.h"

/* OpenAI's reasoning models refuse max_tokens, and Ollama ignores max_completion_tokens. So OpenAI's chat
 * gets the latter, and everything else gets max_tokens until the server asks for the other name. */
bool api_settings_resolve(struct api_settings *s, const struct api_url *address, struct error *err)
{
    if (s->dialect < 0)
        s->dialect = address->openrouter ? DIALECT_OPENROUTER : DIALECT_OPENAI;
    if (s->limit_field < 0)
        s->limit_field =
            address->openai && s->endpoint == ENDPOINT_CHAT ? LIMIT_MAX_COMPLETION_TOKENS : LIMIT_MAX_TOKENS;
    if ((s->prompt_price < 0) != (s->completion_price < 0))
        return fail(err, "give both prompt-price and completion-price");
    if (s->reasoning_tokens && s->effort >= 0 && s->effort != EFFORT_ON)
        return fail(err, "give reasoning or reasoning-tokens, not both");
    return s->dialect == DIALECT_OPENROUTER || !(s->reasoning_tokens || s->provider) ||
           fail(err, "reasoning-tokens and provider are OpenRouter's; for a server that takes them, "
                     "give dialect=openrouter");
}

bool api_uses_reasoning(const struct api_settings *s)
{
    return s->effort > EFFORT_NONE || s->reasoning_tokens;
}

double api_price(const struct api_settings *s, double prompt_tokens, double output_tokens)
{
    if (s->prompt_price == 0 && s->completion_price == 0)
        return 0;
    return s->prompt_price < 0
               ? NAN
               : (prompt_tokens * s->prompt_price + output_tokens * s->completion_price) / 1e6;
}

static void emit_reasoning(const struct api_settings *s, struct str *out)
{
    if (s->dialect == DIALECT_OPENAI) {
        emit_choice(out, "reasoning_effort", EFFORT_WORDS,
                    s->effort == EFFORT_ON ? choice_index(EFFORT_WORDS, "medium") : s->effort);
        return;
    }
    emit_open(out, "reasoning", '{');
    if (s->reasoning_tokens)
        emit_long(out, "max_tokens", s->reasoning_tokens);
    else if (s->effort == EFFORT_ON)
        emit_bool(out, "enabled", true);
    else
        emit_choice(out, "effort", EFFORT_WORDS, s->effort);
    emit_close(out, '}');
}

static void emit_provider(const char *provider, struct str *out)
{
    emit_open(out, "provider", '{');
    emit_open(out, "order", '[');
    emit_string(out, NULL, provider);
    emit_close(out, ']');
    emit_close(out, '}');
}

static void emit_message(const char *prompt, struct str *out)
{
    emit_open(out, "messages", '[');
    emit_open(out, NULL, '{');
    emit_string(out, "role", "user");
    emit_string(out, "content", prompt);
    emit_close(out, '}');
    emit_close(out, ']');
}

void api_write_request(const struct api_settings *s, const struct request_body *body, struct str *out)
{
    emit_open(out, NULL, '{');
    emit_string(out, "model", s->model);
    if (s->endpoint == ENDPOINT_CHAT)
        emit_message(body->prompt, out);
    else
        emit_string(out, "prompt", body->prompt);
    if (!isnan(body->temperature))
        emit_double(out, "temperature", body->temperature);
    if (body->top_k)
        emit_long(out, "top_k", body->top_k);
    if (body->limit)
        emit_long(out, body->limit_field == LIMIT_MAX_TOKENS ? "max_tokens" : "max_completion_tokens",
                  body->limit);
    if (api_uses_reasoning(s) || s->effort == EFFORT_NONE)
        emit_reasoning(s, out);
    if (s->provider)
        emit_provider(s->provider, out);
    emit_bool(out, "stream", s->stream);
    if (s->stream)
        emit_raw(out, "stream_options", "{\"include_usage\":true}");
    emit_close(out, '}');
}
