/* Estimates the worst-case cost of a request before it is sent, and decides its charge afterwards.
 *
 * The worst case is one prompt token for each byte of the prompt, 100 more for the chat template, and the
 * limit on output tokens, or 131,072 if there is no limit. If that does not fit the budget, the request gets
 * a lower limit, waits or is refused. A user's own limit is lowered only if the user gave no prices.
 *
 * Prices come from the first of these sources that applies:
 *   - The user's prompt-price= and completion-price=.
 *   - The costs that the service has reported, from which prices are inferred on the high side.
 *   - A server that gets no key is taken to be free, unless it counts over 1,000 tokens that it does not
 *     return, as a proxy for a hosted reasoning model would.
 *   - Before the first reply, $150 and $600 for a million prompt and output tokens.
 * If a reply leaves the prices unknown, `cost_unknown` is set, and the client sends no more requests.
 *
 * These functions are not thread-safe, so the caller must hold a lock. */
#pragma once

#include "api/completion.h"
#include "api/settings.h"

struct pricing {
    /* The caller sets these two fields, and zeroes the rest. */
    const struct api_settings *settings;
    bool has_key;

    bool has_replied;
    bool cost_unknown; /* a reply may have cost money, and nothing says how much */

    /* Private: learned from replies. */
    bool reports_cost;
    double prompt_rate, output_rate;         /* dollars for a byte of prompt, and for a token of output */
    double max_reply_cost, max_reply_tokens; /* the highest so far */
    long output_ceiling;                     /* the lowest limit that the service refused as too high; or 0 */
};

/* What is known about a request before it is sent. */
struct request_size {
    double prompt_bytes;
    long limit;     /* the user's limit on output tokens; 0 for none */
    long min_limit; /* do not lower the limit below this, since an earlier try was cut off */
};

enum quote_status {
    QUOTE_READY,
    QUOTE_WAIT,    /* ask again once some requests in flight have been settled */
    QUOTE_REFUSED, /* the rest of the budget cannot pay for the request */
};

struct quote {
    enum quote_status status;
    double dollars; /* to reserve; under QUOTE_REFUSED, what the request would need */
    long limit;     /* the token limit to send: the user's, or a lower limit */
};

bool pricing_is_free(const struct pricing *pricing);
struct quote pricing_quote(const struct pricing *pricing, struct request_size size, struct funds funds);

/* Returns the dollars to charge for a request that reached the model, and updates the inferred prices. A cost
 * that the service reports comes first. Failing that, usage->cost is filled in from the user's prices. A
 * request that broke off or has no token counts is charged its whole reservation. */
double pricing_charge(struct pricing *pricing, struct request_size size, struct quote quote,
                      const struct completion *completion, struct usage *usage);

/* Records that the service refused `limit` as more than the model can write. Later worst cases use that
 * number in place of 131,072. */
void pricing_learn_ceiling(struct pricing *pricing, long limit);
