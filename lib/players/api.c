#include "players/api.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "api/api_client.h"
#include "base/emit.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/progress.h"
#include "player/threaded_player.h"
#include "players/arena_prompt.h"
#include "players/game_context.h"
#include "players/prompt_style.h"

enum { SHORTEST_ANSWER = 4, SHORTEST_REASONING = 51 };

struct api_player {
    struct threaded_player crew;
    const struct api_settings *settings;
    const struct model_settings *asking;
    struct prompt_style manner;
    char *template;
    struct api_client *service;
    atomic_flag named_limit;
};

struct errand {
    struct api_player *self;
    int worker;
    const struct board *board;
};

static bool is_wanted(void *context)
{
    const struct errand *errand = context;
    return threaded_player_is_wanted(&errand->self->crew, errand->worker);
}

/* Reasoning with nothing after it, and no cause given, was cut off by the service, and is not the model's
 * answer. */
static bool is_answer(void *context, const struct completion *c)
{
    const struct errand *errand = context;
    struct move move;
    return c->content.length >= SHORTEST_ANSWER ||
           (c->reasoning_bytes < SHORTEST_REASONING && !(c->usage.reasoning_tokens > SHORTEST_REASONING)) ||
           extract_leniently(errand->board, c->content.data, c->content.length, &move) == MOVE_OK;
}

static void write_prompt(const struct api_player *self, const struct request *request, struct str *out)
{
    if (request->prompt) {
        str_puts(out, request->prompt);
    } else if (self->manner.context == CONTEXT_ARENA) {
        arena_prompt_write(request, out);
    } else {
        struct str preface = {0};
        const struct prompt_input scene = prompt_input_of(request);
        str_clear(&preface);
        game_context_write(request, prompt_style_plies(&self->manner, request),
                           self->asking->selection == SELECTION_RETRY_WITH_LIST, &preface);
        template_render(self->template, preface.data, &scene, out);
        str_free(&preface);
    }
}

/* A base model would write on for ever, and a chat model stops by itself. */
static long token_limit(const struct api_player *self, long asked)
{
    if (self->settings->max_tokens || self->settings->endpoint == ENDPOINT_CHAT)
        return self->settings->max_tokens;
    return asked ? asked : self->asking->max_new_tokens ? self->asking->max_new_tokens : BARE_MOVE_TOKENS;
}

static long count_of(double tokens)
{
    return isnan(tokens) ? -1 : lround(tokens);
}

static void read_finish(struct api_player *self, const struct call *call, struct request *request)
{
    static const enum cut cuts[] = {
        [FINISH_STOP] = CUT_NONE, [FINISH_LENGTH] = CUT_AT_LIMIT, [FINISH_FILTER] = CUT_BY_FILTER};
    struct move move;
    request->reply.cut = cuts[call->finish];
    request->reply.is_prose = self->settings->endpoint == ENDPOINT_CHAT;
    if (request_move(request, &move) != MOVE_TRUNCATED || atomic_flag_test_and_set(&self->named_limit))
        return;
    if (call->limit)
        note("%s: an answer was cut off at its limit of %ld tokens; raise max-tokens=", call->player,
             call->limit);
    else
        note("%s: an answer was cut off at the service's own limit; give a higher max-tokens=", call->player);
}

static void answer(struct threaded_player *crew, int worker, struct request *request)
{
    struct api_player *self = (struct api_player *)crew;
    struct reply *reply = &request->reply;
    struct str prompt = {0};
    write_prompt(self, request, &prompt);
    struct sampling sampling = request->sampling.temperature > 0
                                   ? request->sampling
                                   : (struct sampling){self->asking->temperature, self->asking->top_k, 0};
    struct call call = {.player = crew->player.name,
                        .prompt = prompt.data,
                        .temperature = sampling.temperature,
                        .top_k = sampling.top_k,
                        .limit = token_limit(self, request->max_new_tokens),
                        .context = &(struct errand){self, worker, &request->board},
                        .is_wanted = is_wanted,
                        .is_answer = is_answer};
    double began = clock_seconds();
    enum call_outcome outcome = api_client_call(self->service, worker, &call, &reply->error);
    reply->latency_ms = 1000 * (clock_seconds() - began);
    reply->prompt_tokens = count_of(call.usage.prompt_tokens);
    reply->output_tokens = count_of(call.usage.output_tokens);
    reply->api_cost =
        (struct api_cost){true, call.usage.cost, call.charged, count_of(call.usage.reasoning_tokens)};
    if (outcome == CALL_ANSWERED) {
        str_append(&reply->text, call.content->data, call.content->length);
        if (prompt_style_flips(&self->manner, self->template, request))
            flip_ranks(reply->text.data, reply->text.length);
        read_finish(self, &call, request);
    } else {
        reply->status = REPLY_FAILED;
        reply->api_failure = (struct api_failure){outcome == CALL_OVER_BUDGET ? "budget" : "api_error",
                                                  outcome != CALL_FAILED, outcome == CALL_OVER_BUDGET};
    }
    str_free(&prompt);
}

bool api_player_is_free(struct player *player)
{
    return api_client_is_free(((struct api_player *)player)->service);
}

static void emit_facts(struct player *player, struct str *facts)
{
    emit_open(facts, "api", '{');
    api_client_emit_facts(((struct api_player *)player)->service, facts);
    emit_close(facts, '}');
}

static void close_player(struct player *player)
{
    struct api_player *self = (struct api_player *)player;
    threaded_player_stop(&self->crew);
    api_client_close(self->service);
    free(self->template);
    free(self);
}

static char *name_of(const struct api_player *self)
{
    const struct api_settings *s = self->settings;
    struct str name = {0};
    int length;
    const char *effort = choice_word(EFFORT_WORDS, s->effort, &length);
    str_puts(&name, s->model);
    if (effort)
        str_printf(&name, ",reasoning=%.*s", length, effort);
    if (s->reasoning_tokens)
        str_printf(&name, ",reasoning-tokens=%ld", s->reasoning_tokens);
    prompt_style_name(self->asking, &name);
    return name.data;
}

/* Prices, streaming and patience shape no answer. */
static void identify(struct api_player *self)
{
    const struct api_settings *s = self->settings;
    struct player *player = &self->crew.player;
    struct str description = {0};
    str_printf(&description,
               "api %s %s endpoint %d provider %s effort %d %ld tokens %ld prompt %s %s %.17g %ld",
               api_client_url(self->service), s->model, s->endpoint, s->provider ? s->provider : "",
               s->effort, s->reasoning_tokens, token_limit(self, 0), player->prompt_id, player->selection,
               self->asking->temperature, self->asking->top_k);
    prompt_style_describe(&self->manner, player, &description);
    player->id = fingerprint_of(description.data);
    player->name = name_of(self);
    str_free(&description);
}

struct player *api_player_open(struct api_settings *settings, const struct model_settings *asking,
                               struct error *err)
{
    static const struct player_ops ops = {threaded_player_submit, threaded_player_collect,
                                          threaded_player_cancel, emit_facts, close_player};
    struct api_player *self = xcalloc(1, sizeof *self);
    struct player *player = &self->crew.player;
    *self = (struct api_player){.crew = {{&ops, .has_reply = threaded_player_has_reply}, .answer = answer},
                                .settings = settings,
                                .asking = asking};
    if (!(self->service = api_client_open(settings, err)) ||
        !(self->template = template_load(asking->prompt, err)) ||
        !prompt_style_resolve(&self->manner, asking, self->template, asking->prompt, player, err) ||
        !threaded_player_start(&self->crew, (int)settings->requests, err)) {
        error_prefix(err, "api:%s", settings->model);
        close_player(player);
        return NULL;
    }
    identify(self);
    return player;
}
