/* Fuzzes the parser of API replies, both streamed (server-sent events) and whole. The result must be the same
 * however the bytes are split into chunks. */
#include <math.h>

#include "api/completion.h"
#include "fuzz.h"

static void receive(struct completion *c, const char *bytes, size_t length, bool streamed, struct rng *rng)
{
    completion_begin(c);
    for (size_t at = 0, size; at < length; at += size) {
        size = rng ? next_chunk(rng, length - at) : length;
        bool goes_on = completion_feed(c, bytes + at, size, streamed);
        MUST(goes_on == (c->fault != FAILURE_PERMANENT));
    }
    completion_end(c);
}

static bool same_amount(double a, double b)
{
    return isnan(a) ? isnan(b) : a == b && a >= 0 && isfinite(a);
}

void fuzz(char *bytes, size_t length)
{
    struct completion whole = {0}, chunked = {0};
    struct rng rng = {hash_bytes(0, bytes, length)};
    for (int streamed = 0; streamed < 2; streamed++) {
        receive(&whole, bytes, length, streamed, NULL);
        receive(&chunked, bytes, length, streamed, &rng);
        MUST(whole.fault == chunked.fault && whole.reported == chunked.reported);
        MUST(same_text(&whole.content, &chunked.content) && same_text(&whole.cause, &chunked.cause));
        MUST(whole.reasoning_bytes == chunked.reasoning_bytes);
        MUST(whole.content.length + whole.reasoning_bytes <= length);
        MUST(whole.fault ? whole.reported || whole.cause.length : !whole.cause.length);

        struct usage a = whole.usage, b = chunked.usage;
        MUST(same_amount(a.prompt_tokens, b.prompt_tokens) && same_amount(a.output_tokens, b.output_tokens));
        MUST(same_amount(a.reasoning_tokens, b.reasoning_tokens) && same_amount(a.cost, b.cost));
    }
    completion_free(&whole);
    completion_free(&chunked);
}
