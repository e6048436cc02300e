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

enum { LONGEST_BACKOFF = 300, LONGEST_RETRY_AFTER = 3600, NAP_MICROSECONDS = 10000, FIRST_REPLY_SECONDS = 3 };
enum { LEAST_CEILING = 1024 }; /* a limit below this is not what made a request too large */

struct api_client {
    const struct api_settings *settings;
    struct api_url address;
    struct http_post *transfers; /* by worker */

    pthread_mutex_t lock; /* guards what follows */
    double closed_until;  /* by a Retry-After, which holds for every worker */
    struct pricing pricing;
    int under_way;
    double busy_since; /* when under_way last rose from 0 */
    bool omits_temperature;
    enum limit_field limit_field;
    long requests, failures;
    struct usage total;
};

/* One try of a call. */
struct attempt {
    struct demand demand;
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

/* The first request goes alone, since its reply tells what requests cost. With prices the others wait only a
 * little. So they do for a server that has no key to bill, if the budget could bear a surprise from each. */
static bool awaits_first_reply(const struct api_client *self, struct funds funds)
{
    static const double surprise = 0.8; /* dollars */
    const struct api_settings *s = self->settings;
    if (self->pricing.has_replied || !self->under_way || api_price(s, 1, 1) == 0)
        return false;
    return clock_seconds() < self->busy_since + FIRST_REPLY_SECONDS ||
           (s->prompt_price < 0 &&
            (self->pricing.has_key || (self->under_way + 1) * surprise > funds.unheld));
}

/* Called with the lock held. If the quote is ready, its money is held and the body is filled in. */
static void try_to_begin(struct api_client *self, const struct call *call, struct attempt *a)
{
    struct budget *purse = self->settings->purse;
    struct funds funds = budget_funds(purse);
    a->quote = pricing_quote(&self->pricing, a->demand, funds);
    if (clock_seconds() < self->closed_until || awaits_first_reply(self, funds) ||
        (a->quote.status == QUOTE_READY && !budget_reserve(purse, a->quote.dollars)))
        a->quote.status = QUOTE_WAIT;
    if (a->quote.status != QUOTE_READY)
        return;
    if (!self->under_way++)
        self->busy_since = clock_seconds();
    double temperature = call->temperature || !self->omits_temperature ? call->temperature : NAN;
    a->body =
        (struct request_body){call->prompt, temperature, call->top_k, a->quote.limit, self->limit_field};
}

/* Waits for the time, the service and the money. Only CALL_ANSWERED leaves money held. */
static enum call_outcome await_turn(struct api_client *self, const struct call *call, double not_before,
                                    struct attempt *a, struct error *err)
{
    struct budget *purse = self->settings->purse;
    for (; call->is_wanted(call->context); usleep(NAP_MICROSECONDS)) {
        if (clock_seconds() < not_before)
            continue;
        pthread_mutex_lock(&self->lock);
        bool unknown = self->pricing.is_unknown;
        if (!unknown)
            try_to_begin(self, call, a);
        pthread_mutex_unlock(&self->lock);
        if (unknown) {
            error_set(err,
                      "%s does not say what its replies cost, so no budget can hold; give prompt-price= and "
                      "completion-price=, which are 0 for a server of your own",
                      self->address.host);
            return CALL_DENIED;
        }
        if (a->quote.status == QUOTE_READY)
            return CALL_ANSWERED;
        if (a->quote.status == QUOTE_REFUSED) {
            error_set(
                err, "$%.4f of the budget of $%g is spent, and a request could cost $%.3g; raise --budget%s",
                budget_spent(purse), purse->budget, a->quote.dollars,
                self->settings->prompt_price < 0 ? ", or give prompt-price= and completion-price=" : "");
            return CALL_OVER_BUDGET;
        }
    }
    error_set(err, "the request was taken back");
    return CALL_FAILED;
}

/* Unless the service refused it, a request may be billed, even if we never heard for how much. A gateway
 * that times out has not refused it. */
static bool may_be_billed(const struct http_post *t)
{
    const struct completion *c = &t->completion;
    return c->content.length || c->reasoning_bytes || c->usage.cost > 0 || c->usage.output_tokens > 0 ||
           (t->sent && !c->reported && (!t->status || t->status == 200)) || t->status == 504 ||
           t->status == 524;
}

static bool account(struct api_client *self, const struct http_post *t, struct call *call,
                    const struct attempt *a, struct error *err)
{
    const struct completion *c = &t->completion;
    struct usage usage = c->usage;
    pthread_mutex_lock(&self->lock);
    double charge = may_be_billed(t) ? pricing_charge(&self->pricing, a->demand, a->quote, c, &usage) : 0;
    add_usage(&self->total, usage);
    self->under_way--;
    self->requests++;
    self->failures += c->fault != FAILURE_NONE;
    if (c->fault == FAILURE_TRANSIENT && t->retry_after <= LONGEST_RETRY_AFTER)
        self->closed_until = fmax(self->closed_until, clock_seconds() + t->retry_after);
    bool ok = budget_settle(self->settings->purse, a->quote.dollars, call->player, charge, err);
    pthread_mutex_unlock(&self->lock);
    add_usage(&call->usage, usage);
    call->charged += charge;
    return ok;
}

/* Tells whether the try failed only over something that we chose and the user did not, and changes that. */
static bool adapt(struct api_client *self, const struct http_post *t, struct attempt *a)
{
    const struct completion *c = &t->completion;
    bool lowered = a->quote.limit != a->demand.limit, adapted = true;
    if (!c->fault && lowered && c->finish == FINISH_LENGTH &&
        !(c->usage.output_tokens < 0.9 * (double)a->quote.limit)) {
        a->demand.least_limit = 2 * a->quote.limit;
        return true;
    }
    if (t->status != 400 && t->status != 422)
        return false;
    pthread_mutex_lock(&self->lock);
    if (a->body.temperature == 0 && completion_error_has(c, "temperature")) {
        if (!self->omits_temperature)
            note("%s refuses temperature 0, so it draws at its own default", self->settings->model);
        self->omits_temperature = true;
    } else if (a->body.limit && a->body.limit_field == LIMIT_MAX_TOKENS &&
               completion_error_has(c, "max_completion_tokens' instead|max_completion_tokens instead")) {
        self->limit_field = LIMIT_MAX_COMPLETION_TOKENS;
    } else if (lowered && !a->demand.limit && a->quote.limit >= LEAST_CEILING &&
               completion_error_has(c, "max_tokens|max_completion_tokens|max_output|context") &&
               !completion_error_has(c, "unsupported")) {
        pricing_learn_ceiling(&self->pricing, a->quote.limit);
    } else {
        adapted = false;
    }
    pthread_mutex_unlock(&self->lock);
    return adapted;
}

static double backoff(const struct api_client *self, int failures)
{
    double jitter = hash_fraction(hash_mix(failures, (uint64_t)(1e9 * clock_seconds())));
    return fmin(ldexp(self->settings->wait, failures - 1), LONGEST_BACKOFF) * (1 + jitter / 10);
}

static enum call_outcome give_up(const struct api_client *self, const struct http_post *t, int tries,
                                 struct error *err)
{
    struct str more = {0};
    str_clear(&more);
    if (t->status == 401)
        str_printf(&more, "; its key goes in %s", self->address.variable);
    if (t->retry_after > LONGEST_RETRY_AFTER)
        str_printf(&more, "; it asks us to wait %.0f s", t->retry_after);
    if (tries > 1)
        str_printf(&more, "; tried %d times", tries);
    error_set(err, "%s: %.400s%s", self->address.host, t->completion.cause.data, more.data);
    str_free(&more);
    return t->denied || t->retry_after > LONGEST_RETRY_AFTER ? CALL_DENIED : CALL_FAILED;
}

enum call_outcome api_client_call(struct api_client *self, int worker, struct call *call, struct error *err)
{
    struct http_post *t = &self->transfers[worker];
    struct completion *c = &t->completion;
    t->is_wanted = call->is_wanted, t->context = call->context;
    call->content = &c->content;
    call->usage = (struct usage){NAN, NAN, NAN, NAN};
    struct attempt attempt = {.demand = {(double)strlen(call->prompt), call->limit, 0}};
    double not_before = 0;
    for (int tries = 0;;) {
        enum call_outcome outcome = await_turn(self, call, not_before, &attempt, err);
        if (outcome != CALL_ANSWERED)
            return outcome;
        struct str json = {0};
        api_write_request(self->settings, &attempt.body, &json);
        http_post_send(t, json.data);
        str_free(&json);
        if (!account(self, t, call, &attempt, err))
            return CALL_DENIED;
        if (adapt(self, t, &attempt))
            continue;
        tries++;
        call->finish = c->finish;
        if (!c->fault && c->finish == FINISH_STOP && !call->is_answer(call->context, c)) {
            c->fault = FAILURE_TRANSIENT; /* only now, since the reply came whole and is priced so */
            str_puts(&c->cause, "the model reasoned, and then gave no answer");
            pthread_mutex_lock(&self->lock);
            self->failures++;
            pthread_mutex_unlock(&self->lock);
        }
        if (!c->fault)
            return CALL_ANSWERED;
        if (c->fault == FAILURE_PERMANENT || tries == self->settings->tries ||
            t->retry_after > LONGEST_RETRY_AFTER || !call->is_wanted(call->context))
            return give_up(self, t, tries, err);
        double wait = fmax(backoff(self, tries), t->retry_after);
        note("%s: %.400s; trying again in %.3g s", self->settings->model, c->cause.data, wait);
        not_before = clock_seconds() + wait;
    }
}

struct api_client *api_client_open(struct api_settings *s, struct error *err)
{
    struct api_client *self = xcalloc(1, sizeof *self);
    *self = (struct api_client){s, .transfers = xcalloc(s->requests, sizeof *self->transfers),
                                .lock = PTHREAD_MUTEX_INITIALIZER, .total = {NAN, NAN, NAN, NAN}};
    for (int i = 0; i < s->requests; i++)
        self->transfers[i] = (struct http_post){.settings = s, .address = &self->address};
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
        http_post_free(&self->transfers[i]);
    free(self->transfers);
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
