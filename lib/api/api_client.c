#include "api/api_client.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "api/http_post.h"
#include "api/pricing.h"
#include "base/emit.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/progress.h"

enum { MAX_BACKOFF = 300, MAX_RETRY_AFTER = 3600 }; /* seconds */
enum { POLL_MICROSECONDS = 10000, FIRST_REPLY_SECONDS = 3 };
enum { MIN_OUTPUT_CEILING = 1024 }; /* any model can write this many tokens */

struct api_client {
    const struct api_settings *settings;
    struct api_url address;
    struct http_post *posts; /* one for each worker */

    pthread_mutex_t lock; /* guards the fields below */
    double paused_until;  /* no worker sends before this time, which Retry-After sets */
    struct pricing pricing;
    int in_flight;
    double busy_since; /* when in_flight last rose from 0 */
    bool omits_temperature;
    enum limit_field limit_field;
    long requests, failures;
    struct usage total;
};

/* One try of a call. */
struct attempt {
    struct request_size size;
    struct quote quote;
    struct request_body body;
};

static void add_amount(double *sum, double amount)
{
    if (!isnan(amount))
        *sum = isnan(*sum) ? amount : *sum + amount;
}

static void add_usage(struct usage *sum, struct usage usage)
{
    add_amount(&sum->prompt_tokens, usage.prompt_tokens);
    add_amount(&sum->output_tokens, usage.output_tokens);
    add_amount(&sum->reasoning_tokens, usage.reasoning_tokens);
    add_amount(&sum->cost, usage.cost);
}

/* The first request is sent alone, because its reply shows what requests cost. If that reply is slow, other
 * requests follow after three seconds in two cases: the user gave prices, or the server has no key to bill
 * and the budget has 80 cents for each request. */
static bool awaits_first_reply(const struct api_client *self, struct funds funds)
{
    static const double unexpected_cost = 0.8; /* dollars */
    const struct api_settings *s = self->settings;
    if (self->pricing.has_replied || !self->in_flight || api_price(s, 1, 1) == 0)
        return false;
    return clock_seconds() < self->busy_since + FIRST_REPLY_SECONDS ||
           (s->prompt_price < 0 &&
            (self->pricing.has_key || (self->in_flight + 1) * unexpected_cost > funds.unreserved));
}

/* Called with the lock held. If the quote comes out QUOTE_READY, its dollars are reserved and the attempt's
 * body is filled in. */
static void try_to_begin(struct api_client *self, const struct call *call, struct attempt *a)
{
    struct budget *budget = self->settings->budget;
    struct funds funds = budget_funds(budget);
    a->quote = pricing_quote(&self->pricing, a->size, funds);
    if (clock_seconds() < self->paused_until || awaits_first_reply(self, funds) ||
        (a->quote.status == QUOTE_READY && !budget_reserve(budget, a->quote.dollars)))
        a->quote.status = QUOTE_WAIT;
    if (a->quote.status != QUOTE_READY)
        return;
    if (!self->in_flight++)
        self->busy_since = clock_seconds();
    double temperature = call->temperature || !self->omits_temperature ? call->temperature : NAN;
    a->body =
        (struct request_body){call->prompt, temperature, call->top_k, a->quote.limit, self->limit_field};
}

/* Waits for the backoff, for any Retry-After, and for room in the budget. Here CALL_ANSWERED means that the
 * attempt may be sent, and only that outcome leaves a reservation. */
static enum call_outcome wait_to_send(struct api_client *self, const struct call *call, double not_before,
                                      struct attempt *a, struct error *err)
{
    struct budget *budget = self->settings->budget;
    for (; call->is_wanted(call->context); usleep(POLL_MICROSECONDS)) {
        if (clock_seconds() < not_before)
            continue;
        pthread_mutex_lock(&self->lock);
        bool unknown = self->pricing.cost_unknown;
        if (!unknown)
            try_to_begin(self, call, a);
        pthread_mutex_unlock(&self->lock);
        if (unknown) {
            error_set(err,
                      "%s does not say what its replies cost, so --budget cannot be enforced; give "
                      "prompt-price= and completion-price=, which are 0 for a server of your own",
                      self->address.host);
            return CALL_DENIED;
        }
        if (a->quote.status == QUOTE_READY)
            return CALL_ANSWERED;
        if (a->quote.status == QUOTE_REFUSED) {
            error_set(
                err, "$%.4f of the budget of $%g is spent, and a request could cost $%.3g; raise --budget%s",
                budget_spent(budget), budget->max_dollars, a->quote.dollars,
                self->settings->prompt_price < 0 ? ", or give prompt-price= and completion-price=" : "");
            return CALL_OVER_BUDGET;
        }
    }
    error_set(err, "the request was cancelled");
    return CALL_FAILED;
}

/* A request that the service did not refuse may be billed, even if no cost ever arrived. A gateway timeout
 * (504, or Cloudflare's 524) is not a refusal. */
static bool may_be_billed(const struct http_post *post)
{
    const struct completion *c = &post->completion;
    return c->content.length || c->reasoning_bytes || c->usage.cost > 0 || c->usage.output_tokens > 0 ||
           (post->sent && !c->reported && (!post->status || post->status == 200)) || post->status == 504 ||
           post->status == 524;
}

/* Replaces the attempt's reservation with its charge, and updates the totals. Fails only if the charge cannot
 * be written to the journal. */
static bool settle_attempt(struct api_client *self, const struct http_post *post, struct call *call,
                           const struct attempt *a, struct error *err)
{
    const struct completion *c = &post->completion;
    struct usage usage = c->usage;
    pthread_mutex_lock(&self->lock);
    double charge = may_be_billed(post) ? pricing_charge(&self->pricing, a->size, a->quote, c, &usage) : 0;
    add_usage(&self->total, usage);
    self->in_flight--;
    self->requests++;
    self->failures += c->fault != FAILURE_NONE;
    if (c->fault == FAILURE_TRANSIENT && post->retry_after <= MAX_RETRY_AFTER)
        self->paused_until = fmax(self->paused_until, clock_seconds() + post->retry_after);
    bool ok = budget_settle(self->settings->budget, a->quote.dollars, call->player, charge, err);
    pthread_mutex_unlock(&self->lock);
    add_usage(&call->usage, usage);
    call->charged += charge;
    return ok;
}

/* Returns true if the attempt failed only over a parameter that the client chose, and changes that parameter.
 * The request is then sent again without using up a try. The cases are:
 *   - The reply reached a token limit that was lowered to fit the budget. The next limit must be at least
 *     twice as high.
 *   - The model refuses temperature 0.
 *   - The service wants max_completion_tokens in place of max_tokens.
 *   - The limit chosen from the budget is more than the model can write. */
static bool adjust_request(struct api_client *self, const struct http_post *post, struct attempt *a)
{
    const struct completion *c = &post->completion;
    bool lowered = a->quote.limit != a->size.limit, adjusted = true;
    if (!c->fault && lowered && c->finish == FINISH_LENGTH &&
        !(c->usage.output_tokens < 0.9 * (double)a->quote.limit)) {
        a->size.min_limit = 2 * a->quote.limit;
        return true;
    }
    if (post->status != 400 && post->status != 422)
        return false;
    pthread_mutex_lock(&self->lock);
    if (a->body.temperature == 0 && completion_error_has(c, "temperature")) {
        if (!self->omits_temperature)
            note("%s refuses temperature 0, so it samples at its own default", self->settings->model);
        self->omits_temperature = true;
    } else if (a->body.limit && a->body.limit_field == LIMIT_MAX_TOKENS &&
               completion_error_has(c, "max_completion_tokens' instead|max_completion_tokens instead")) {
        self->limit_field = LIMIT_MAX_COMPLETION_TOKENS;
    } else if (lowered && !a->size.limit && a->quote.limit >= MIN_OUTPUT_CEILING &&
               completion_error_has(c, "max_tokens|max_completion_tokens|max_output|context") &&
               !completion_error_has(c, "unsupported")) {
        pricing_learn_ceiling(&self->pricing, a->quote.limit);
    } else {
        adjusted = false;
    }
    pthread_mutex_unlock(&self->lock);
    return adjusted;
}

/* Exponential backoff in seconds, with up to 10% of jitter. */
static double backoff(const struct api_client *self, int failures)
{
    double jitter = hash_fraction(hash_mix(failures, (uint64_t)(1e9 * clock_seconds())));
    return fmin(ldexp(self->settings->wait, failures - 1), MAX_BACKOFF) * (1 + jitter / 10);
}

static enum call_outcome give_up(const struct api_client *self, const struct http_post *post, int tries,
                                 struct error *err)
{
    struct str more = {0};
    str_clear(&more);
    if (post->status == 401)
        str_printf(&more, "; its key goes in %s", self->address.variable);
    if (post->retry_after > MAX_RETRY_AFTER)
        str_printf(&more, "; it asks for a wait of %.0f s", post->retry_after);
    if (tries > 1)
        str_printf(&more, "; tried %d times", tries);
    error_set(err, "%s: %.400s%s", self->address.host, post->completion.cause.data, more.data);
    str_free(&more);
    return post->denied || post->retry_after > MAX_RETRY_AFTER ? CALL_DENIED : CALL_FAILED;
}

enum call_outcome api_client_call(struct api_client *self, int worker, struct call *call, struct error *err)
{
    struct http_post *post = &self->posts[worker];
    struct completion *c = &post->completion;
    post->is_wanted = call->is_wanted, post->context = call->context;
    call->content = &c->content;
    call->usage = (struct usage){NAN, NAN, NAN, NAN};
    struct attempt attempt = {.size = {(double)strlen(call->prompt), call->limit, 0}};
    double not_before = 0;
    for (int tries = 0;;) {
        enum call_outcome outcome = wait_to_send(self, call, not_before, &attempt, err);
        if (outcome != CALL_ANSWERED)
            return outcome;
        struct str json = {0};
        api_write_request(self->settings, &attempt.body, &json);
        http_post_send(post, json.data);
        str_free(&json);
        if (!settle_attempt(self, post, call, &attempt, err))
            return CALL_DENIED;
        if (adjust_request(self, post, &attempt))
            continue;
        tries++;
        call->finish = c->finish;
        if (!c->fault && c->finish == FINISH_STOP && !call->is_answer(call->context, c)) {
            c->fault = FAILURE_TRANSIENT; /* set after settling, so the reply is priced as complete */
            str_puts(&c->cause, "the model reasoned, and then gave no answer");
            pthread_mutex_lock(&self->lock);
            self->failures++;
            pthread_mutex_unlock(&self->lock);
        }
        if (!c->fault)
            return CALL_ANSWERED;
        if (c->fault == FAILURE_PERMANENT || tries == self->settings->tries ||
            post->retry_after > MAX_RETRY_AFTER || !call->is_wanted(call->context))
            return give_up(self, post, tries, err);
        double wait = fmax(backoff(self, tries), post->retry_after);
        note("%s: %.400s; trying again in %.3g s", self->settings->model, c->cause.data, wait);
        not_before = clock_seconds() + wait;
    }
}

struct api_client *api_client_open(struct api_settings *s, struct error *err)
{
    struct api_client *self = xcalloc(1, sizeof *self);
    *self = (struct api_client){s, .posts = xcalloc(s->requests, sizeof *self->posts),
                                .lock = PTHREAD_MUTEX_INITIALIZER, .total = {NAN, NAN, NAN, NAN}};
    for (int i = 0; i < s->requests; i++)
        self->posts[i] = (struct http_post){.settings = s, .address = &self->address};
    const struct api_url *address = &self->address;
    bool ok =
        api_url_read(&self->address, s->url, err) &&
        (address->key || !address->needs_key || s->dry_run ||
         fail(err, "%s needs a key: put it in the environment, as %s", address->host, address->variable));
    ok = ok && api_settings_resolve(s, address, err);
    self->pricing = (struct pricing){s, .has_key = address->needs_key || api_url_has_secret(address)};
    self->omits_temperature = api_uses_reasoning(s);
    self->limit_field = s->limit_field;
    if (ok && (!curl_global_init(CURL_GLOBAL_DEFAULT) || fail(err, "libcurl did not start")))
        return self;
    api_client_close(self);
    return NULL;
}

void api_client_close(struct api_client *self)
{
    if (!self)
        return;
    for (int i = 0; i < self->settings->requests; i++)
        http_post_free(&self->posts[i]);
    free(self->posts);
    api_url_free(&self->address);
    free(self);
}

bool api_client_is_free(struct api_client *self)
{
    pthread_mutex_lock(&self->lock);
    bool free_so_far = pricing_is_free(&self->pricing);
    pthread_mutex_unlock(&self->lock);
    return free_so_far;
}

const char *api_client_url(const struct api_client *self)
{
    return self->address.base;
}

void api_client_emit_facts(struct api_client *self, struct str *facts)
{
    pthread_mutex_lock(&self->lock);
    emit_string(facts, "url", self->address.base);
    emit_string(facts, "model", self->settings->model);
    emit_long(facts, "requests", self->requests);
    emit_long(facts, "failed_requests", self->failures);
    emit_double(facts, "prompt_tokens", self->total.prompt_tokens);
    emit_double(facts, "output_tokens", self->total.output_tokens);
    emit_double(facts, "reasoning_tokens", self->total.reasoning_tokens);
    emit_double(facts, "cost", self->total.cost);
    pthread_mutex_unlock(&self->lock);
}
