#include "players/model.h"

#include "base/emit.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/progress.h"
#include "chess/notation.h"
#include "inference/inference.h"
#include "model/peft.h"
#include "player/queue.h"
#include "players/arena_prompt.h"
#include "players/game_context.h"
#include "players/prompt_style.h"
#include "players/scratch_input.h"
#include "text/chat.h"
#include "text/prompt.h"

struct model_player {
    struct batch_player batch;
    struct model_settings settings; /* with the defaults that depend on the model filled in */
    bool reranks;
    bool writes_prose; /* it is asked in a chat, and was not trained by us to give a bare move */
    bool named_limit;

    struct backend *be;
    struct model *model;
    struct adapter_info card;
    struct adapter *adapter;
    char *template;
    struct prompt_style manner;
    struct str preface;
    struct inference inference;

    struct inference_request *questions;
    int question_count;
    long positions;
};

/* Lists the legal moves in the reply, if they are to be scored. Returns their count. */
static int list_moves(const struct model_player *self, struct request *request)
{
    struct move_list legal = {0};
    if (self->reranks || self->settings.scores)
        legal_moves(&request->board, &legal);
    for (int i = 0; i < legal.count; i++)
        request->reply.scores[i].move = legal.moves[i];
    return legal.count;
}

/* Returns the most tokens that an answer may take, or 0. */
static long pose_answers(const struct model_player *self, const struct prompt_encoder *prompter,
                         struct request *request, struct inference_request *q)
{
    long longest = self->reranks ? 1 : q->max_new_tokens;
    q->answers.count = q->ends.count = 0;
    for (int i = 0, count = list_moves(self, request); i < count; i++) {
        int first = q->answers.count;
        if (!answer_encode(prompter, request->reply.scores[i].move,
                           prompt_style_flips(&self->manner, self->template, request), &q->answers,
                           &request->reply.error))
            return 0;
        token_ids_add(&q->ends, q->answers.count);
        longest = MAX(longest, q->answers.count - first);
    }
    return longest;
}

static struct sampling sampling_for(const struct model_settings *s, const struct request *request)
{
    struct sampling sampling = request->sampling.temperature > 0
                                   ? request->sampling
                                   : (struct sampling){s->temperature, s->top_k, s->seed};
    uint64_t seed = hash_string(sampling.seed, fen_of(&request->board).text);
    seed = hash_string(seed, request->prompt ? request->prompt : "");
    sampling.seed = hash_mix(hash_mix(seed, request->game_key), request->refusals);
    return sampling;
}

static bool pose_prompt(struct model_player *self, const struct prompt_encoder *prompter,
                        struct request *request, int plies, struct inference_request *q)
{
    struct reply *reply = &request->reply;
    q->prompt.count = 0;
    if (request->prompt)
        return raw_prompt_encode(prompter, request->prompt, &reply->prompt, &q->prompt, &reply->error);
    str_clear(&self->preface);
    if (self->manner.context == CONTEXT_ARENA) {
        arena_prompt_write(request, &self->preface);
        return raw_prompt_encode(prompter, self->preface.data, &reply->prompt, &q->prompt, &reply->error);
    }
    if (self->model->config.input == INPUT_TEXT)
        game_context_write(request, plies, self->settings.selection == SELECTION_RETRY_WITH_LIST,
                           &self->preface);
    const struct prompt_input scene = prompt_input_of(request);
    return prefaced_prompt_encode(prompter, self->preface.data, &scene, &reply->prompt, &q->prompt,
                                  &reply->error);
}

/* If the game's moves make the prompt too long, the older half of them goes, as often as need be. */
static bool pose(struct model_player *self, struct request *request, struct inference_request *q)
{
    const struct model *model = self->model;
    const struct model_settings *s = &self->settings;
    const struct prompt_encoder prompter = model_prompt_encoder(model, self->template);
    struct reply *reply = &request->reply;
    q->max_new_tokens = (int)(request->max_new_tokens ? request->max_new_tokens : s->max_new_tokens);
    q->sampling = sampling_for(s, request);
    q->reuse_prefix = request->prompt || request->sampling.temperature > 0;
    if (request->prompt && !check_reads_text(model, "a puzzle's prompts", &reply->error))
        return false;
    if (model->config.input == INPUT_SQUARES)
        return board_request_encode(request, list_moves(self, request), q), true;
    long longest = pose_answers(self, &prompter, request, q);
    for (int plies = prompt_style_plies(&self->manner, request); longest; plies /= 2) {
        if (!pose_prompt(self, &prompter, request, plies, q))
            return false;
        if (model->config.input == INPUT_CHARS)
            return truncate_to_window(model, q), true;
        if (q->prompt.count + longest <= model->config.max_seq_len)
            return true;
        if (!plies)
            return fail(&reply->error,
                        "a prompt of %d tokens and an answer of %ld are over the model's limit of %d",
                        q->prompt.count, longest, model->config.max_seq_len);
    }
    return false;
}

static void reply_with_likeliest(const struct inference_request *q, struct reply *reply)
{
    int best = q->best;
    str_puts(&reply->text, uci_of(reply->scores[best].move).text);
    reply->output_tokens = q->ends.ids[best] - (best ? q->ends.ids[best - 1] : 0);
}

static void reply_with_written(struct model_player *self, const struct inference_request *q,
                               struct request *request)
{
    const struct model *model = self->model;
    struct reply *reply = &request->reply;
    for (int i = 0; i < q->written.count; i++)
        if (!model_source_is_end(&model->source, q->written.ids[i]))
            tokenizer_decode(model->tokenizer, q->written.ids[i], &reply->text);
    if (prompt_style_flips(&self->manner, self->template, request))
        flip_ranks(reply->text.data, reply->text.length);
    reply->output_tokens = q->written.count;
    reply->is_prose = self->writes_prose;
    if (!q->written.count || !model_source_is_end(&model->source, q->written.ids[q->written.count - 1]))
        reply->cut = CUT_AT_LIMIT;
    struct move move;
    if (!self->named_limit && (self->named_limit = request_move(request, &move) == MOVE_TRUNCATED))
        note("%s: an answer was cut off at its limit of %d tokens; raise --max-new-tokens",
             self->batch.player.name, q->max_new_tokens);
}

static void fill_reply(struct model_player *self, const struct inference_request *q, struct request *request)
{
    struct reply *reply = &request->reply;
    reply->prompt_tokens = q->prompt.count;
    if (self->reranks)
        reply_with_likeliest(q, reply);
    else if (self->model->config.head == HEAD_MOVES)
        board_reply_decode(q, request);
    else
        reply_with_written(self, q, request);
    for (; self->settings.scores && reply->score_count < q->ends.count; reply->score_count++)
        reply->scores[reply->score_count].logprob = q->logprobs[reply->score_count];
}

static bool infer(struct model_player *self, int count, struct error *err)
{
    struct inference *in = &self->inference;
    const struct model_settings *s = &self->settings;
    if (s->scores && !inference_score(in, self->questions, count, err))
        return false;
    if (self->reranks)
        return s->scores || inference_choose(in, self->questions, count, err);
    return inference_generate(in, self->questions, count, err);
}

static void answer(struct batch_player *batch, struct request **requests, int count)
{
    struct model_player *self = (struct model_player *)batch;
    double began = clock_seconds();
    self->questions = xrealloc(self->questions, MAX(count, self->question_count), sizeof *self->questions);
    while (self->question_count < count)
        self->questions[self->question_count++] = (struct inference_request){0};

    int posed = 0;
    for (int i = 0; i < count; i++)
        if (pose(self, requests[i], &self->questions[posed]))
            requests[posed++] = requests[i];
        else
            requests[i]->reply.status = REPLY_REFUSED;

    struct error err = {0};
    bool ok = infer(self, posed, &err);
    double share = 1000 * (clock_seconds() - began) / MAX(posed, 1);
    for (int i = 0; i < posed; i++) {
        struct reply *reply = &requests[i]->reply;
        reply->latency_ms = share;
        if (ok)
            fill_reply(self, &self->questions[i], requests[i]);
        else
            reply->status = REPLY_FAILED, reply->error = err;
    }
    self->positions += posed;
}

static void emit_facts(struct player *player, struct str *facts)
{
    struct model_player *self = (struct model_player *)player;
    model_emit(self->model, facts);
    if (self->adapter)
        adapter_info_emit(&self->card, self->settings.adapter, facts);
    backend_emit(self->be, self->inference.transformer->mode.precision, facts);
    inference_emit(&self->inference, self->positions, facts);
}

static void close_player(struct player *player)
{
    struct model_player *self = (struct model_player *)player;
    for (int i = 0; i < self->question_count; i++)
        inference_request_free(&self->questions[i]);
    free(self->questions);
    free(self->template);
    str_free(&self->preface);
    inference_free(&self->inference);
    adapter_free(self->adapter);
    adapter_info_free(&self->card);
    model_close(self->model);
    backend_close(self->be);
    free(self);
}

static void settle_defaults(struct model_player *self, bool has_own_prompt)
{
    struct model_settings *s = &self->settings;
    const struct model *model = self->model;
    if (s->selection < 0 && s->in_games && model->config.head == HEAD_MOVES)
        s->selection = SELECTION_LEGAL_RERANK;
    self->reranks = s->selection == SELECTION_LEGAL_RERANK;
    self->writes_prose = chat_of(self->template) && !self->card.template && !model->source.template;
    if (!s->max_new_tokens)
        s->max_new_tokens =
            self->writes_prose ? MIN(PROSE_TOKENS, model->config.max_seq_len / 4) : BARE_MOVE_TOKENS;
    if (!has_own_prompt && !s->chat && model_ends_turns(model))
        note("%s is an instruct model; --chat, or chat=true, asks it in its chat template",
             model->source.name);
}

static bool load(struct model_player *self, struct error *err)
{
    const struct model_settings *s = &self->settings;
    if (s->adapter && !adapter_info_read(&self->card, s->adapter, err))
        return false;
    if (!(self->be = backend_open(s->device, GPU_FALLBACK_ALLOWED, (int)s->jobs, err)))
        return false;
    /* Before the weights are loaded, since mapped ones would still seem to be free memory. */
    self->inference.memory_limit = backend_limit(self->be, s->memory_limit);
    if (!(self->model = adapter_base_open(&self->card, s->model, s->revision, err)) ||
        !scratch_settings_check(self->model, s, err) ||
        !(self->template =
              model_source_template(&self->model->source, s->prompt, self->card.template, err)) ||
        (s->chat && !model_apply_chat_template(self->model, &self->template, err)))
        return false;
    bool own = s->prompt || self->card.template || self->model->source.template;
    settle_defaults(self, own);
    if (!prompt_style_resolve(&self->manner, s, self->template, own, &self->batch.player, err) ||
        !model_load(self->model, self->be, WEIGHTS_MAPPED, err))
        return false;

    enum dtype precision = model_precision(self->model, s->precision);
    if (s->adapter &&
        !(self->adapter = adapter_load(self->model, s->adapter, &self->card, precision, false, err)))
        return false;
    struct pass_mode mode = {precision, .loss = s->loss == LOSS_DENSE ? LOSS_DENSE : LOSS_CHUNKED};
    self->inference.transformer = transformer_create(self->model, self->adapter, mode);
    self->inference.forest.bidirectional = self->model->config.attention == ATTENTION_BOARD;
    backend_announce(self->be, precision);
    return true;
}

/* A precision counts only if it was asked for, so that a player left to choose is the same on any machine. */
static void identify(struct model_player *self)
{
    const struct model_settings *s = &self->settings;
    struct player *player = &self->batch.player;
    struct str name = {0};
    str_puts(&name, s->adapter ? s->adapter : self->model->source.name);
    prompt_style_name(s, &name);
    player->name = name.data;
    struct str description = {0};
    str_printf(&description, "model %s %s adapter %s %.9g prompt %s %s %ld precision %d", self->model->id.hex,
               self->model->tokenizer ? tokenizer_hash(self->model->tokenizer) : "", self->card.sha256.hex,
               self->adapter ? self->adapter->scale : 0, fingerprint_of(self->template).hex,
               player->selection, self->reranks ? 0 : s->max_new_tokens, s->precision);
    prompt_style_describe(&self->manner, player, &description);
    if (s->temperature)
        str_printf(&description, " temperature %.17g top-k %ld seed %ld", s->temperature, s->top_k, s->seed);
    player->id = fingerprint_of(description.data);
    str_free(&description);
}

struct player *model_player_open(const struct model_settings *settings, struct error *err)
{
    static const struct player_ops ops = {batch_submit, batch_collect, batch_cancel, emit_facts,
                                          close_player};
    struct model_player *self = xcalloc(1, sizeof *self);
    self->batch = (struct batch_player){.player.ops = &ops, .answer = answer};
    self->settings = *settings;
    if (!load(self, err)) {
        close_player(&self->batch.player);
        return NULL;
    }
    identify(self);
    return &self->batch.player;
}
