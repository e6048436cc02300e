#include "service/settings.h"

#include <math.h>
#include <string.h>

#include "base/emit.h"
#include "base/options.h"

bool service_check(const struct service_settings *s, struct error *err)
{
    if ((s->prompt_price < 0) != (s->completion_price < 0))
        return fail(err, "give both prompt-price and completion-price");
    if (s->reasoning_tokens && s->effort >= 0 && s->effort != EFFORT_ON)
        return fail(err, "give reasoning or reasoning-tokens, not both");
    return s->dialect == DIALECT_OPENROUTER || !(s->reasoning_tokens || s->provider) ||
           fail(err, "reasoning-tokens and provider are OpenRouter's; for a server that takes them, "
                     "give dialect=openrouter");
}

bool service_reasons(const struct service_settings *s)
{
    return s->effort > EFFORT_NONE || s->reasoning_tokens;
}

double service_price(const struct service_settings *s, double prompt_tokens, double output_tokens)
{
    if (s->prompt_price == 0 && s->completion_price == 0)
        return 0;
    return s->prompt_price < 0
               ? NAN
               : (prompt_tokens * s->prompt_price + output_tokens * s->completion_price) / 1e6;
}

static void emit_reasoning(const struct service_settings *s, struct str *out)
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

void service_write_request(const struct service_settings *s, const char *prompt, long max_tokens,
                           double temperature, long top_k, struct str *out)
{
    bool reasons = service_reasons(s), chat = s->endpoint == ENDPOINT_CHAT;
    emit_open(out, NULL, '{');
    emit_string(out, "model", s->model);
    if (chat)
        emit_message(prompt, out);
    else
        emit_string(out, "prompt", prompt);
    if (temperature || !reasons)
        emit_double(out, "temperature", temperature);
    if (top_k)
        emit_long(out, "top_k", top_k);
    if (max_tokens) /* OpenAI's reasoning models refuse the older name */
        emit_long(out,
                  chat && reasons && s->dialect == DIALECT_OPENAI ? "max_completion_tokens" : "max_tokens",
                  max_tokens);
    if (reasons || s->effort == EFFORT_NONE)
        emit_reasoning(s, out);
    if (s->provider)
        emit_provider(s->provider, out);
    emit_bool(out, "stream", s->stream);
    if (s->stream)
        emit_raw(out, "stream_options", "{\"include_usage\":true}");
    emit_close(out, '}');
}
