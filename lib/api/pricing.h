/* What a request to one service can cost, and what it did cost. docs/api.md has the rules.
 *
 * A budget holds only if each request has a known worst case. That is its prompt at the prompt price, plus
 * its limit on tokens at the completion price. Where the user gave no prices they are inferred, on the high
 * side, from the costs that the service reports; where the user gave no limit and the longest possible reply
 * would not fit the budget, the request gets a limit that does. The caller keeps threads apart. */
#pragma once

#include "api/completion.h"
#include "api/settings.h"

struct pricing { /* zeroed at first, but for these two */
    const struct api_settings *settings;
    bool has_key;

    bool has_replied;
    bool is_unknown; /* a reply may have cost money, and nothing tells how much */

    /* Private: learned from replies. */
    bool reports_cost;
    double prompt_rate, output_rate; /* dollars for a byte of prompt, and for a token of reply */
    double dearest, longest;         /* reply: in dollars, and in tokens */
    long output_ceiling;             /* more tokens than the model can write; 0 until the service says */
};

/* What is known of a request beforehand. */
struct demand {
    double prompt_bytes;
    long limit;       /* the user's, in tokens; 0 for none */
    long least_limit; /* a lower one is of no use */
};

struct quote {
    enum {
        QUOTE_READY,
        QUOTE_WAIT,
        QUOTE_REFUSED
    } status;       /* wait for the requests under way to be settled */
    double dollars; /* to hold */
    long limit;     /* to send: the user's, or a lower one */
};

bool pricing_is_free(const struct pricing *pricing);
struct quote pricing_quote(const struct pricing *pricing, struct demand demand, struct funds funds);

/* Returns what the budget is to count for a request that reached the model, and learns from it. Fills in
 * usage->cost where the user's prices give it. */
double pricing_charge(struct pricing *pricing, struct demand demand, struct quote quote,
                      const struct completion *completion, struct usage *usage);

/* The service refused this limit as more than the model can write, so no reply needs more room. */
void pricing_learn_ceiling(struct pricing *pricing, long limit);
