#include "api/pricing.h"

#include <math.h>

enum {
    DEFAULT_MAX_OUTPUT = 131072, /* tokens assumed for a request with no limit */
    TEMPLATE_TOKENS = 100,       /* an allowance for the chat template */
    MIN_LIMIT = 16,
    AMPLE_LIMIT = 1024,          /* a limit below this may well cut a reply off */
    HIDDEN_TOKENS = 1000,        /* unreturned tokens that show a model to be hosted */
    OUTPUT_TO_PROMPT_PRICE = 10, /* more than any known service's ratio */
};

/* Dollars for a token while a service's prices are unknown. These are the prices of the most expensive model
 * that we know of, OpenAI's o1-pro. */
static const double HIGHEST_PROMPT_PRICE = 150e-6, HIGHEST_OUTPUT_PRICE = 600e-6;

static bool has_prices(const struct pricing *p)
{
    return p->settings->prompt_price > 0 || p->settings->completion_price > 0;
}

/* A server that gets no key has nobody to bill, so it counts as free until it reports a cost. */
bool pricing_is_free(const struct pricing *p)
{
    return !has_prices(p) && !p->reports_cost && (p->settings->prompt_price == 0 || !p->has_key);
}

/* An upper bound on a request's cost, since no token is shorter than a byte. */
static double max_cost(const struct pricing *p, struct request_size size, double output_tokens)
{
    double prompt_tokens = size.prompt_bytes + TEMPLATE_TOKENS;
    if (has_prices(p))
        return api_price(p->settings, prompt_tokens, output_tokens);
    if (p->reports_cost)
        return prompt_tokens * p->prompt_rate + output_tokens * p->output_rate;
    return prompt_tokens * HIGHEST_PROMPT_PRICE + output_tokens * HIGHEST_OUTPUT_PRICE;
}

/* The number of output tokens that `dollars` pays for, after the prompt. */
static double affordable_tokens(const struct pricing *p, struct request_size size, double dollars)
{
    double prompt = max_cost(p, size, 0);
    return dollars < p->max_reply_cost ? 0 : floor((dollars - prompt) / (max_cost(p, size, 1) - prompt));
}

static struct quote with_limit(const struct pricing *p, struct request_size size, double tokens,
                               double dollars)
{
    return (struct quote){QUOTE_READY, fmin(dollars, fmax(max_cost(p, size, tokens), p->max_reply_cost)),
                          (long)tokens};
}

/* Tries these in turn: reserve the full worst case; lower the limit to fit half of the unreserved money, so
 * that other requests can run too; wait for the requests in flight; lower the limit to fit all that is
 * left. */
struct quote pricing_quote(const struct pricing *p, struct request_size size, struct funds funds)
{
    long tokens = size.limit ? size.limit : p->output_ceiling ? p->output_ceiling : DEFAULT_MAX_OUTPUT;
    double worst_case = pricing_is_free(p) ? 0 : fmax(max_cost(p, size, (double)tokens), p->max_reply_cost);
    if (worst_case <= funds.unreserved)
        return (struct quote){QUOTE_READY, worst_case, size.limit};

    bool may_lower = !size.limit || !has_prices(p);
    double least = fmax((double)size.min_limit, p->max_reply_tokens ? p->max_reply_tokens : MIN_LIMIT);
    double half = affordable_tokens(p, size, funds.unreserved / 2),
           all = affordable_tokens(p, size, funds.left);
    double ample = fmax(fmax(least, 4 * p->max_reply_tokens), AMPLE_LIMIT);
    /* While prices are unknown, reserve little: a request that breaks off is charged its reservation. */
    bool knows_prices = has_prices(p) || p->reports_cost;
    if (may_lower && half >= ample)
        return with_limit(p, size, knows_prices ? half : ample, funds.unreserved);
    if (funds.unreserved < funds.left)
        return (struct quote){.status = QUOTE_WAIT};
    if (may_lower && all >= least)
        return with_limit(p, size, all, funds.left);
    return (struct quote){QUOTE_REFUSED,
                          may_lower ? fmax(max_cost(p, size, least), p->max_reply_cost) : worst_case, 0};
}

/* Derives upper bounds on the two prices from one reply's total cost. A prompt token costs at most as much as
 * the reply's average token, and an output token at most ten times as much. */
static void infer_rates(struct pricing *p, struct request_size size, struct usage u, double output_tokens)
{
    double all_tokens = fmax(u.prompt_tokens, 0) + output_tokens;
    p->reports_cost = true;
    p->prompt_rate = fmax(p->prompt_rate, u.cost / fmax(size.prompt_bytes + TEMPLATE_TOKENS, all_tokens));
    p->output_rate =
        fmax(p->output_rate, fmin(u.cost / output_tokens, OUTPUT_TO_PROMPT_PRICE * u.cost / all_tokens));
}

double pricing_charge(struct pricing *p, struct request_size size, struct quote quote,
                      const struct completion *c, struct usage *u)
{
    double bytes = (double)(c->content.length + c->reasoning_bytes);
    double output_tokens = fmax(isnan(u->output_tokens) ? bytes : u->output_tokens, 1);
    if (u->cost > 0)
        infer_rates(p, size, *u, output_tokens);
    if (isnan(u->cost) || (u->cost == 0 && has_prices(p)))
        u->cost = api_price(p->settings, u->prompt_tokens, u->output_tokens);
    if (isnan(u->cost) && c->fault) /* the model may have run to its limit after the reply broke off */
        return quote.dollars;

    p->has_replied = true;
    p->max_reply_tokens = fmax(p->max_reply_tokens, output_tokens);
    if (!isnan(u->cost) || has_prices(p)) {
        double least = isnan(u->cost) ? max_cost(p, size, output_tokens) : u->cost;
        p->max_reply_cost = fmax(p->max_reply_cost, least);
        /* Without token counts, there may have been hidden reasoning. */
        return isnan(u->cost) ? fmax(least, quote.dollars) : least;
    }
    /* A local server returns all that it writes, so hidden reasoning suggests a paid, hosted model. */
    p->cost_unknown |= !pricing_is_free(p) || output_tokens > bytes + HIDDEN_TOKENS;
    return fmin(quote.dollars, max_cost(p, size, output_tokens));
}

void pricing_learn_ceiling(struct pricing *p, long limit)
{
    if (!p->output_ceiling || limit < p->output_ceiling)
        p->output_ceiling = limit;
}
