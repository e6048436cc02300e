#include "service/service.h"

#include <math.h>
#include <unistd.h>

#include "base/emit.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/progress.h"
#include "service/transfer.h"

enum { LONGEST_BACKOFF = 300, LONGEST_RETRY_AFTER = 3600, NAP_MICROSECONDS = 10000 };

struct service {
    const struct service_settings *settings;
    struct address address;
    struct transfer *transfers; /* by worker */

    pthread_mutex_t lock; /* guards what follows */
    double closed_until;  /* by a Retry-After, which holds for every worker */
    double dearest;       /* request so far; NAN until one has a cost */
    long requests, failures;
    struct usage total;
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

/* With prices and a limit on tokens, this is the most that the request can cost. */
static double estimate(struct service *self, const struct call *call)
{
    pthread_mutex_lock(&self->lock);
    double priced = service_price(self->settings, call->most_prompt_tokens, call->most_output_tokens);
    double dollars = fmax(priced, self->dearest);
    pthread_mutex_unlock(&self->lock);
    return isnan(dollars) ? UNPRICED_REQUEST : dollars;
}

static bool is_closed(struct service *self)
{
    pthread_mutex_lock(&self->lock);
    bool closed = clock_seconds() < self->closed_until;
    pthread_mutex_unlock(&self->lock);
    return closed;
}

/* Waits for the time, the service and the money. Only CALL_ANSWERED leaves money held. */
static enum call_outcome await_turn(struct service *self, const struct call *call, double not_before,
                                    double *held, struct error *err)
{
    struct purse *purse = self->settings->purse;
    for (; call->is_wanted(call->context); usleep(NAP_MICROSECONDS)) {
        if (clock_seconds() < not_before || is_closed(self))
            continue;
        *held = estimate(self, call);
        enum hold hold = purse ? purse_hold(purse, *held) : HOLD_MADE;
        if (hold == HOLD_MADE)
            return CALL_ANSWERED;
        if (hold == HOLD_REFUSED) {
            error_set(err, "the budget has no room for a request of up to $%.3g", *held);
            return CALL_OVER_BUDGET;
        }
    }
    error_set(err, "the request was taken back");
    return CALL_FAILED;
}

/* Unless the service refused it, a request may be billed, though we never heard for how much. */
static double unknown_charge(const struct service *self, const struct transfer *t, const struct call *call,
                             double held)
{
    const struct completion *c = &t->completion;
    double bytes = (double)(c->content.length + c->reasoning_bytes);
    if (!bytes && (!t->sent || c->reported || (t->status && t->status != 200)))
        return 0;
    return call->most_output_tokens
               ? held
               : fmax(held, service_price(self->settings, call->most_prompt_tokens, bytes));
}

static void account(struct service *self, const struct transfer *t, struct call *call, double held)
{
    const struct completion *c = &t->completion;
    struct usage usage = c->usage;
    if (isnan(usage.cost))
        usage.cost = service_price(self->settings, usage.prompt_tokens, usage.output_tokens);
    double charged = !isnan(usage.cost) ? usage.cost : unknown_charge(self, t, call, held);
    add_usage(&call->usage, usage);
    call->charged += charged;

    pthread_mutex_lock(&self->lock);
    add_usage(&self->total, usage);
    self->requests++;
    self->failures += c->fault != FAULT_NONE;
    if (charged || !c->fault)
        self->dearest = fmax(self->dearest, charged);
    if (c->fault == FAULT_PASSING && t->retry_after <= LONGEST_RETRY_AFTER)
        self->closed_until = fmax(self->closed_until, clock_seconds() + t->retry_after);
    pthread_mutex_unlock(&self->lock);
    if (self->settings->purse)
        purse_settle(self->settings->purse, held, charged);
}

static double backoff(const struct service *self, int failures)
{
    double jitter = hash_fraction(hash_mix(failures, (uint64_t)(1e9 * clock_seconds())));
    return fmin(ldexp(self->settings->wait, failures - 1), LONGEST_BACKOFF) * (1 + jitter / 10);
}

static enum call_outcome give_up(const struct service *self, const struct transfer *t, int tries,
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
    return t->status == 401 || t->status == 402 || t->retry_after > LONGEST_RETRY_AFTER ? CALL_DENIED
                                                                                        : CALL_FAILED;
}

enum call_outcome service_call(struct service *self, int worker, struct call *call, struct error *err)
{
    struct transfer *t = &self->transfers[worker];
    struct completion *c = &t->completion;
    t->is_wanted = call->is_wanted, t->context = call->context;
    call->content = &c->content;
    call->usage = (struct usage){NAN, NAN, NAN, NAN};
    double not_before = 0, held = 0;
    for (int tries = 1;; tries++) {
        enum call_outcome outcome = await_turn(self, call, not_before, &held, err);
        if (outcome != CALL_ANSWERED)
            return outcome;
        transfer_post(t, call->body);
        if (!c->fault && !call->is_answer(call->context, c)) {
            c->fault = FAULT_PASSING;
            str_puts(&c->cause, "the model reasoned, and then gave no answer");
        }
        account(self, t, call, held);
        if (!c->fault)
            return CALL_ANSWERED;
        if (c->fault == FAULT_FINAL || tries == self->settings->tries ||
            t->retry_after > LONGEST_RETRY_AFTER || !call->is_wanted(call->context))
            return give_up(self, t, tries, err);
        double wait = fmax(backoff(self, tries), t->retry_after);
        note("%s: %.400s; trying again in %.3g s", self->settings->model, c->cause.data, wait);
        not_before = clock_seconds() + wait;
    }
}

struct service *service_open(struct service_settings *s, struct error *err)
{
    struct service *self = xcalloc(1, sizeof *self);
    *self =
        (struct service){s, .transfers = xcalloc(s->requests, sizeof *self->transfers),
                         .lock = PTHREAD_MUTEX_INITIALIZER, .dearest = NAN, .total = {NAN, NAN, NAN, NAN}};
    for (int i = 0; i < s->requests; i++)
        self->transfers[i] = (struct transfer){.settings = s, .address = &self->address};
    const struct address *address = &self->address;
    bool ok =
        address_read(&self->address, s->url, err) &&
        (address->key || !address->needs_key || s->dry_run ||
         fail(err, "%s needs a key: put it in the environment, as %s", address->host, address->variable));
    if (s->dialect < 0)
        s->dialect = address->openrouter ? DIALECT_OPENROUTER : DIALECT_OPENAI;
    if (ok && service_check(s, err) &&
        (!curl_global_init(CURL_GLOBAL_DEFAULT) || fail(err, "libcurl did not start")))
        return self;
    service_close(self);
    return NULL;
}

void service_close(struct service *self)
{
    if (!self)
        return;
    for (int i = 0; i < self->settings->requests; i++)
        transfer_free(&self->transfers[i]);
    free(self->transfers);
    address_free(&self->address);
    free(self);
}

const char *service_url(const struct service *self)
{
    return self->address.base;
}

void service_emit_facts(struct service *self, struct str *facts)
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
