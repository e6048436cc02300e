#include "api/completion.h"

#include <math.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/options.h"

bool status_is_transient(long status)
{
    return status == 408 || status == 409 || status == 429 ||
           (status >= 500 && status < 600 && status != 501);
}

/* Keeps only the first fault. Always returns false. */
static bool set_fault(struct completion *c, enum failure_kind fault, const char *cause)
{
    if (!c->fault) {
        c->fault = fault;
        str_puts(&c->cause, cause);
    }
    return false;
}

static void read_amount(struct json value, double *amount)
{
    double number;
    if (json_double(value, &number) && number >= 0 && number < 1e9)
        *amount = number;
}

/* OpenAI includes reasoning in completion_tokens, xAI counts it separately, and Gemini counts it only in the
 * total. Our output_tokens includes reasoning in all three cases. */
static void read_tokens(struct json json, struct usage *usage)
{
    double completion = NAN, total = NAN;
    read_amount(json_get(json, "prompt_tokens"), &usage->prompt_tokens);
    read_amount(json_get(json, "completion_tokens"), &completion);
    read_amount(json_get(json, "total_tokens"), &total);
    read_amount(json_get(json, "reasoning_tokens"), &usage->reasoning_tokens);
    read_amount(json_get(json_get(json, "completion_tokens_details"), "reasoning_tokens"),
                &usage->reasoning_tokens);
    if (usage->reasoning_tokens > completion)
        completion += usage->reasoning_tokens;
    usage->output_tokens = fmax(usage->output_tokens, fmax(completion, total - usage->prompt_tokens));
}

/* If the user has their own key at the provider (BYOK), OpenRouter's `cost` is only its fee, so the
 * provider's bill is added. */
static void read_cost(struct json json, struct usage *usage)
{
    double cost = NAN, upstream = NAN;
    struct json byok = json_get(json, "is_byok");
    read_amount(json_get(json, "cost"), &cost);
    read_amount(json_get(json_get(json, "cost_details"), "upstream_inference_cost"), &upstream);
    if (json_is_true(byok) || (!json_present(byok) && cost == 0 && upstream > 0))
        usage->cost = fmax(cost, 0) + upstream;
    else if (!isnan(cost))
        usage->cost = cost;
}

bool completion_error_has(const struct completion *c, const char *phrases)
{
    bool found = false;
    const char *word;
    for (int i = 0, length; !found && (word = choice_word(phrases, i, &length)); i++) {
        char *phrase = xformat("%.*s", length, word);
        found = strcasestr(c->error.data, phrase);
        free(phrase);
    }
    return found;
}

/* An error outside the choices is transient. An error in a choice is permanent, unless its code is a
 * transient status or its text is about the network. */
static void read_error(struct completion *c, struct json error, bool in_choice)
{
    long code = 0;
    char digits[8];
    if (!json_long(json_get(error, "code"), &code) &&
        json_chars(json_get(error, "code"), digits, sizeof digits))
        code = strtol(digits, NULL, 10);
    int length;
    const char *source = json_source(error, &length);
    str_append(&c->error, source, length);
    bool network = completion_error_has(c, "network|connection|disconnect|timeout|timed out");
    c->fault = !in_choice || status_is_transient(code) || network ? FAILURE_TRANSIENT : FAILURE_PERMANENT;
    c->reported = true;
    if (!json_string(json_get(error, "message"), &c->cause) && !json_string(error, &c->cause))
        str_puts(&c->cause, "an error with no message");
}

static size_t text_bytes(struct json value)
{
    struct str text = {0};
    json_string(value, &text);
    size_t length = text.length;
    str_free(&text);
    return length;
}

/* The bytes of reasoning in a message. Some services send the same reasoning in two forms, so the larger form
 * is counted. */
static size_t reasoning_in(struct json message)
{
    size_t plain =
        text_bytes(json_get(message, "reasoning")) + text_bytes(json_get(message, "reasoning_content"));
    size_t detailed = 0;
    for (struct json part = json_first(json_get(message, "reasoning_details")); part.doc;
         part = json_next(part))
        detailed += text_bytes(json_get(part, "text"));
    return MAX(plain, detailed);
}

static void read_content(struct completion *c, struct json content)
{
    if (json_type(content) == JSON_ARRAY)
        for (struct json part = json_first(content); part.doc; part = json_next(part))
            json_string(json_get(part, "text"), &c->content);
    else if (json_present(content) && !json_string(content, &c->content))
        set_fault(c, FAILURE_PERMANENT, "the reply's content is not text");
    if (c->content.length > COMPLETION_MAX_CONTENT)
        set_fault(c, FAILURE_PERMANENT, "the reply's content is over 1 MiB");
}

static void read_choice(struct completion *c, struct json choice)
{
    struct json message = json_get(choice, "delta"), finish = json_get(choice, "finish_reason");
    struct json text = json_get(choice, "text");
    message = json_present(message) ? message : json_get(choice, "message");
    read_content(c, json_present(message) ? json_get(message, "content") : text);
    c->reasoning_bytes += reasoning_in(json_present(message) ? message : choice);
    if (json_equals(finish, "length"))
        c->finish = FINISH_LENGTH;
    if (json_equals(finish, "content_filter") || text_bytes(json_get(message, "refusal")))
        c->finish = FINISH_FILTER;
    if (json_equals(finish, "error"))
        set_fault(c, FAILURE_TRANSIENT, "the reply ended in an error");
    c->ended |= c->streamed ? text_bytes(finish) > 0 : json_present(message) || text.doc;
}

/* Parses one event of a stream, or a whole body that was not streamed. After a fault, only usage is read. */
static void read_event(struct completion *c)
{
    if (!strcmp(c->event.data, "[DONE]")) {
        c->ended |= c->content.length > 0;
    } else if (json_parse(&c->doc, c->event.data, c->event.length, &(struct error){0})) {
        struct json root = json_root(&c->doc), choice = json_first(json_get(root, "choices"));
        struct json error = json_get(choice, "error");
        bool in_choice = json_present(error);
        error = in_choice                                        ? error
                : json_equals(json_get(root, "object"), "error") ? root
                                                                 : json_get(root, "error");
        read_tokens(json_get(root, "usage"), &c->usage);
        read_cost(json_get(root, "usage"), &c->usage);
        if (!c->fault && json_present(error))
            read_error(c, error, in_choice);
        else if (!c->fault)
            read_choice(c, choice);
    } else {
        set_fault(c, FAILURE_TRANSIENT, "the reply is not JSON");
    }
    str_clear(&c->event);
}

/* An event consists of `data:` lines and ends at a blank line. Some servers omit the blank line, so a line
 * that starts new JSON after a closing brace also ends an event. */
static void read_line(struct completion *c)
{
    drop_bom(&c->line);
    const char *line = c->line.data;
    bool data = !strncmp(line, "data:", strlen("data:"));
    const char *value = data ? line + strlen("data:") + (line[strlen("data:")] == ' ') : line;
    bool starts_next_event = data && (*value == '{' || *value == '[') && c->event.length &&
                             c->event.data[c->event.length - 1] == '}';
    if (c->event.length && (!c->line.length || starts_next_event))
        read_event(c);
    if (!strncmp(line, "error:", strlen("error:")) || !strcmp(line, "event: error") ||
        !strcmp(line, "event:error"))
        set_fault(c, FAILURE_TRANSIENT, "the stream reported an error");
    if (data) {
        str_puts(&c->event, c->event.length ? "\n" : "");
        str_append(&c->event, value, line + c->line.length - value);
    }
    str_clear(&c->line);
}

bool completion_feed(struct completion *c, const char *bytes, size_t length, bool streamed)
{
    c->streamed = streamed;
    if (!streamed)
        str_append(&c->event, bytes, length);
    for (const char *at = bytes; streamed && at < bytes + length; c->after_cr = *at++ == '\r')
        if (*at != '\r' && *at != '\n')
            str_putc(&c->line, *at);
        else if (*at == '\r' || !c->after_cr)
            read_line(c);
    if (c->line.length + c->event.length > COMPLETION_MAX_EVENT)
        return set_fault(c, FAILURE_PERMANENT, "a line of the reply is over 8 MiB");
    return c->fault != FAILURE_PERMANENT;
}

void completion_begin(struct completion *c)
{
    *c = (struct completion){c->content,        .usage = {NAN, NAN, NAN, NAN},
                             .cause = c->cause, .line = c->line,
                             .event = c->event, .doc = c->doc,
                             .error = c->error};
    str_clear(&c->error);
    str_clear(&c->content);
    str_clear(&c->cause);
    str_clear(&c->line);
    str_clear(&c->event);
}

void completion_end(struct completion *c)
{
    read_line(c);
    if (c->event.length)
        read_event(c);
    if (!c->ended)
        set_fault(c, FAILURE_TRANSIENT, c->streamed ? "the stream broke off" : "the reply has no choices");
}

void completion_free(struct completion *c)
{
    str_free(&c->content);
    str_free(&c->cause);
    str_free(&c->error);
    str_free(&c->line);
    str_free(&c->event);
    json_free(&c->doc);
}
