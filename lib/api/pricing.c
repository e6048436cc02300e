#include "api/pricing.h"

#include <math.h>

enum {
    LONGEST_REPLY = 131072, /* tokens that a request with no limit is taken to be able to write */
    FRAME_TOKENS = 100,     /* for what a chat template adds to a prompt */
    SHORTEST_LIMIT = 16,
    AMPLE_LIMIT = 1024,
    HIDDEN_TOKENS = 1000,
    OUTPUT_TO_PROMPT_PRICE = 10, /* more than any known service's ratio */
};

/* Dollars a token, for a service that has not told its own: those of the dearest known model, OpenAI's
 * o1-pro. */
static const double HIGHEST_PROMPT_PRICE = 150e-6, HIGHEST_OUTPUT_PRICE = 600e-6;

static bool has_prices(const struct pricing *p)
{
    return p->settings->prompt_price > 0 || p->settings->completion_price > 0;
}

/* A server that is sent no key has nobody to bill, so it is taken for the user's own until it shows
 * otherwise. */
bool pricing_is_free(const struct pricing *p)
{
    return !has_prices(p) && !p->reports_cost && (p->settings->prompt_price == 0 || !p->has_key);
}

/* No token is shorter than a byte. */
static double max_cost(const struct pricing *p, struct demand d, double output_tokens)
{
    double prompt_tokens = d.prompt_bytes + FRAME_TOKENS;
    if (has_prices(p))
        return api_price(p->settings, prompt_tokens, output_tokens);
    if (p->reports_cost)
        return prompt_tokens * p->prompt_rate + output_tokens * p->output_rate;
    return prompt_tokens * HIGHEST_PROMPT_PRICE + output_tokens * HIGHEST_OUTPUT_PRICE;
}

static double affordable_tokens(const struct pricing *p, struct demand d, double dollars)
{
    double prompt = max_cost(p, d, 0);
    return dollars < p->dearest ? 0 : floor((dollars - prompt) / (max_cost(p, d, 1) - prompt));
}

static struct quote with_limit(const struct pricing *p, struct demand d, double tokens, double dollars)
{
    return (struct quote){QUOTE_READY, fmin(dollars, fmax(max_cost(p, d, tokens), p->dearest)), (long)tokens};
}

/* A lowered limit takes half of the money if that is ample, so that other requests can go out beside it. */
struct quote pricing_quote(const struct pricing *p, struct demand d, struct funds funds)
{
    long tokens = d.limit ? d.limit : p->output_ceiling ? p->output_ceiling : LONGEST_REPLY;
    double most = pricing_is_free(p) ? 0 : fmax(max_cost(p, d, (double)tokens), p->dearest);
    if (most <= funds.unheld)
        return (struct quote){QUOTE_READY, most, d.limit};

    bool may_lower = !d.limit || !has_prices(p);
    double least = fmax((double)d.least_limit, p->longest ? p->longest : SHORTEST_LIMIT);
    double half = affordable_tokens(p, d, funds.unheld / 2), all = affordable_tokens(p, d, funds.left);
    double ample = fmax(fmax(least, 4 * p->longest), AMPLE_LIMIT);
    bool knows_prices =
        has_prices(p) || p->reports_cost; /* else a broken request would be charged far too much */
    if (may_lower && half >= ample)
        return with_limit(p, d, knows_prices ? half : ample, funds.unheld);
    if (funds.unheld < funds.left)
        return (struct quote){.status = QUOTE_WAIT};
    if (may_lower && all >= least)
        return with_limit(p, d, all, funds.left);
    return (struct quote){QUOTE_REFUSED, may_lower ? fmax(max_cost(p, d, least), p->dearest) : most, 0};
}

/* A prompt costs no more than the average token does, and a token of reply no more than ten times that. */
static void infer_rates(struct pricing *p, struct demand d, struct usage u, double output_tokens)
{
    double all_tokens = fmax(u.prompt_tokens, 0) + output_tokens;
    p->reports_cost = true;
    p->prompt_rate = fmax(p->prompt_rate, u.cost / fmax(d.prompt_bytes + FRAME_TOKENS, all_tokens));
    p->output_rate =
        fmax(p->output_rate, fmin(u.cost / output_tokens, OUTPUT_TO_PROMPT_PRICE * u.cost / all_tokens));
}

double pricing_charge(struct pricing *p, struct demand d, struct quote quote, const struct completion *c,
                      struct usage *u)
{
    double bytes = (double)(c->content.length + c->reasoning_bytes);
    double output_tokens = fmax(isnan(u->output_tokens) ? bytes : u->output_tokens, 1);
    if (u->cost > 0)
        infer_rates(p, d, *u, output_tokens);
    if (isnan(u->cost) || (u->cost == 0 && has_prices(p)))
        u->cost = api_price(p->settings, u->prompt_tokens, u->output_tokens);
    if (isnan(u->cost) && c->fault) /* the model may have gone on to its limit after we stopped hearing it */
        return quote.dollars;

    p->has_replied = true;
    p->longest = fmax(p->longest, output_tokens);
    if (!isnan(u->cost) || has_prices(p)) {
        double least = isnan(u->cost) ? max_cost(p, d, output_tokens) : u->cost;
        p->dearest = fmax(p->dearest, least);
        return isnan(u->cost) ? fmax(least, quote.dollars)
                              : least; /* with no count, reasoning may be hidden */
    }
    /* A server of one's own returns all that it writes. Hidden reasoning is the mark of a hosted model. */
    p->is_unknown |= !pricing_is_free(p) || output_tokens > bytes + HIDDEN_TOKENS;
    return fmin(quote.dollars, max_cost(p, d, output_tokens));
}

void pricing_learn_ceiling(struct pricing *p, long limit)
{
    if (!p->output_ceiling || limit < p->output_ceiling)
        p->output_ceiling = limit;
}
