#include "puzzle/solver.h"

#include <math.h>

#include "base/hash.h"
#include "base/memory.h"
#include "player/reply_record.h"
#include "puzzle/answer.h"
#include "puzzle/dialogue.h"

/* More samples at once would save little, and waste much after an early success. */
enum { WIDEST_ROUND = 16 };

/* One position of the batch. */
struct desk {
    struct record *record;
    struct puzzle_position task;
    struct judge_state state;
    struct dialogue dialogue;
    struct request *requests; /* `width` of them */

    struct standing {
        int used; /* replies */
        bool correct;
        struct move move;    /* the right one, else the first legal one */
        bool any_whole;      /* some reply was not cut off */
        enum move_error cut; /* else, how the last was */
        double latency_ms;
    } so_far;
    struct str raw_output; /* the reply that held that move, else the first */
    struct str replies;    /* an open array */
};

struct solver {
    struct solver_settings settings;
    struct player *player;
    struct judge *judge;
    struct fingerprint prompt_id, mode_id, judge_id;
    int width; /* the attempts at one position that a round makes */
    struct desk *desks;
    int desk_count;
    struct str identity, line;
};

static bool is_open(const struct solver *solver, const struct desk *desk)
{
    return !desk->record->bad.failed && !desk->so_far.correct &&
           desk->so_far.used < solver->settings.max_attempts;
}

static void sit_down(const struct solver *solver, struct desk *desk, struct record *record)
{
    const struct solver_settings *s = &solver->settings;
    desk->record = record;
    desk->so_far = (struct standing){0};
    if (!puzzle_position_read(record, &desk->task))
        return;
    judge_state_init(&desk->state, &desk->task, s->mode == MODE_MODULO);
    dialogue_begin(&desk->dialogue, &desk->task, s->mode == MODE_CHEATING);
    str_clear(&desk->replies);
    emit_open(&desk->replies, NULL, '[');
}

static void ask(const struct solver *solver, struct desk *desk)
{
    const struct solver_settings *s = &solver->settings;
    const char *prompt = s->prompts ? dialogue_prompt(&desk->dialogue) : NULL;
    struct move_history recent = move_history_read(record_get(desk->record, "history"));
    recent.unknown = false; /* few puzzles have one */
    for (int i = 0; i < solver->width && desk->so_far.used + i < s->max_attempts; i++) {
        struct request *request = &desk->requests[i];
        request->board = desk->task.position.board;
        request->recent = recent;
        request->attempt = desk->so_far.used + i;
        request->rejected = desk->dialogue.rejected;
        request->prompt = prompt;
        request->max_new_tokens = s->max_new_tokens;
        request->sampling = s->sampling;
        request->sampling.seed = hash_mix(s->sampling.seed, request->attempt);
        player_submit(solver->player, request);
    }
}

static void emit_move(struct str *out, struct move move, bool correct)
{
    emit_string(out, "move", is_null_move(move) ? NULL : uci_of(move).text);
    emit_bool(out, "legal", !is_null_move(move));
    emit_bool(out, "correct", correct);
}

static void keep(const struct solver *solver, struct desk *desk, const struct request *request,
                 struct move move, bool correct)
{
    const struct reply *reply = &request->reply;
    struct standing *so_far = &desk->so_far;
    if (!so_far->used || correct || (is_null_move(so_far->move) && !is_null_move(move))) {
        so_far->move = move, so_far->correct = correct;
        str_clear(&desk->raw_output);
        str_append(&desk->raw_output, reply->text.data, reply->text.length);
    }
    so_far->cut = request_move(request, &(struct move){0});
    so_far->any_whole |= !is_cut_off(so_far->cut);
    so_far->used++;
    so_far->latency_ms += reply->latency_ms;

    struct str *out = &desk->replies;
    emit_open(out, NULL, '{');
    if (solver->settings.keep_prompts)
        emit_string(out, "prompt", request->prompt);
    emit_bytes(out, "raw_output", reply->text.data, reply->text.length);
    emit_move(out, move, correct);
    finish_reason_emit(reply, out);
    if (solver->settings.mode == MODE_MODULO && request->prompt)
        emit_long(out, "feedback_turns", desk->dialogue.turns);
    if (reply->prompt_tokens >= 0)
        emit_long(out, "prompt_tokens", reply->prompt_tokens);
    if (reply->output_tokens >= 0)
        emit_long(out, "output_tokens", reply->output_tokens);
    api_cost_emit(reply, out);
    emit_close(out, '}');
}

/* False only if the program cannot go on. */
static bool hear(struct solver *solver, struct desk *desk, const struct request *request, struct error *err)
{
    const struct reply *reply = &request->reply;
    if ((desk->record->stuck = reply->status == REPLY_FAILED))
        return fail(err, "%s", reply->error.message);
    if (reply->status != REPLY_OK) {
        /* With less feedback, the next round makes this attempt again. */
        if (!request->prompt || !dialogue_shorten(&desk->dialogue))
            error_set(&desk->record->bad, "%s", reply->error.message);
        return true;
    }
    bool modulo = solver->settings.mode == MODE_MODULO;
    const struct str *text = modulo ? &solver->line : &reply->text;
    if (modulo)
        answer_first_line(reply->text.data, reply->text.length, &solver->line);
    struct move move = answer_find(&request->board, text->data, text->length);
    if (solver->player->lenient && request_move(request, &move) != MOVE_OK)
        move = (struct move){0};
    struct verdict verdict = {0};
    if (!is_null_move(move) &&
        judge_move(solver->judge, &desk->state, move, &verdict, &desk->record->bad) == SEARCH_BAD_ENGINE)
        return fail(err, "%s", desk->record->bad.message);
    keep(solver, desk, request, move, verdict.correct);
    if (modulo && is_null_move(move))
        dialogue_refuse(&desk->dialogue, &desk->state, text->data);
    else if (modulo && !verdict.correct)
        dialogue_reject(&desk->dialogue, &desk->state, text->data, move,
                        request->prompt ? mate_status_after(&desk->state, move, &verdict)
                                        : (struct mate_status){0});
    return true;
}

static void emit_identity(const struct solver *solver, struct str *out)
{
    const struct solver_settings *s = &solver->settings;
    const struct player *player = solver->player;
    emit_string(out, "player", player->name);
    emit_string(out, "player_id", player->id.hex);
    emit_string(out, "selection", player->selection);
    emit_string(out, "prompt_id", s->prompts ? solver->prompt_id.hex : player->prompt_id);
    emit_bool(out, "prompted", s->prompts);
    emit_choice(out, "mode", MODE_WORDS, s->mode);
    emit_long(out, "max_attempts", s->max_attempts);
    emit_double(out, "temperature", player->selection ? s->sampling.temperature : NAN);
    emit_string(out, "mode_id", solver->mode_id.hex);
    emit_string(out, "puzzle_judge_id", solver->judge_id.hex);
}

static void write_up(const struct solver *solver, struct desk *desk)
{
    struct str *out = &desk->record->added;
    const struct judge_state *state = &desk->state;
    position_add_id(desk->record, &desk->task.position);
    emit_identity(solver, out);
    emit_string(out, "judge_engine", state->before.searched ? judge_engine(solver->judge) : NULL);
    emit_open(out, "right_moves", '[');
    for (int i = 0; i < state->solutions.count; i++)
        emit_string(out, NULL, uci_of(state->solutions.moves[i]).text);
    emit_close(out, ']');
    emit_bytes(out, "raw_output", desk->raw_output.data, desk->raw_output.length);
    emit_move(out, desk->so_far.move, desk->so_far.correct);
    emit_string(out, "error",
                !is_null_move(desk->so_far.move) ? NULL
                : desk->so_far.any_whole         ? "no_legal_move"
                                                 : move_error_name(desk->so_far.cut));
    emit_double(out, "latency_ms", round(1000 * desk->so_far.latency_ms) / 1000);
    emit_close(&desk->replies, ']');
    emit_raw(out, "replies", desk->replies.data);
}

/* Tells whether any position was still open. */
static bool ask_all(const struct solver *solver, int count)
{
    bool any = false;
    for (struct desk *desk = solver->desks; desk < solver->desks + count; desk++)
        if (is_open(solver, desk)) {
            ask(solver, desk);
            any = true;
        }
    while (player_collect(solver->player))
        continue;
    return any;
}

/* After a service's failure the other replies are still heard, since they have been paid for. */
static void hear_all(struct solver *solver, int count, struct error *err)
{
    for (struct desk *desk = solver->desks; desk < solver->desks + count; desk++)
        for (int i = 0; i < solver->width && is_open(solver, desk); i++) {
            const struct reply *reply = &desk->requests[i].reply;
            if (err->failed && reply->status == REPLY_FAILED)
                break;
            if (hear(solver, desk, &desk->requests[i], err))
                continue;
            if (!desk->record->stuck || !reply->api_cost.remote)
                return;
            break;
        }
}

bool solver_work(void *context, int worker, struct record **records, int count, struct error *err)
{
    (void)worker;
    struct solver *solver = context;
    for (int i = 0; i < count; i++)
        sit_down(solver, &solver->desks[i], records[i]);
    while (!err->failed && ask_all(solver, count))
        hear_all(solver, count, err);
    for (int i = 0; i < count; i++)
        if (!records[i]->bad.failed && !is_open(solver, &solver->desks[i])) {
            write_up(solver, &solver->desks[i]);
            records[i]->salvaged = solver->desks[i].requests->reply.api_cost.remote;
        }
    return !err->failed;
}

/* Only a model, which has a selection, heeds sampling and a limit on tokens. */
static void identify(struct solver *solver)
{
    const struct solver_settings *s = &solver->settings;
    struct str *text = &solver->identity;
    str_printf(text, "puzzle wording %d", WORDING_VERSION);
    solver->prompt_id = fingerprint_of(text->data);
    str_clear(text);
    str_printf(text, "mode %d attempts %ld", s->mode, s->max_attempts);
    if (solver->player->selection)
        str_printf(text, " tokens %ld", s->max_new_tokens);
    if (solver->player->selection && s->sampling.temperature > 0)
        str_printf(text, " temperature %.9g top-k %ld seed %llu", s->sampling.temperature, s->sampling.top_k,
                   (unsigned long long)s->sampling.seed);
    solver->mode_id = fingerprint_of(text->data);
    solver->judge_id = judge_id(solver->judge);
    str_clear(text);
    emit_open(text, NULL, '{');
    emit_identity(solver, text);
    emit_bool(text, "keep_prompts", s->keep_prompts);
    emit_close(text, '}');
}

struct solver *solver_new(struct solver_settings settings, struct player *player, struct judge *judge,
                          int batch_size)
{
    struct solver *solver = xcalloc(1, sizeof *solver);
    if (!mode_retries(settings.mode))
        settings.max_attempts = 1;
    *solver = (struct solver){settings, player, judge, .desk_count = batch_size};
    solver->width = settings.mode == MODE_PASS && settings.shares_prefixes
                        ? MIN((int)settings.max_attempts, WIDEST_ROUND)
                        : 1;
    solver->desks = xcalloc(batch_size, sizeof *solver->desks);
    for (int i = 0; i < batch_size; i++)
        solver->desks[i].requests = xcalloc(solver->width, sizeof(struct request));
    identify(solver);
    return solver;
}

const char *solver_identity(const struct solver *solver)
{
    return solver->identity.data;
}

void solver_free(struct solver *solver)
{
    for (struct desk *desk = solver->desks; desk < solver->desks + solver->desk_count; desk++) {
        for (int i = 0; i < solver->width; i++)
            request_free(&desk->requests[i]);
        free(desk->requests);
        dialogue_free(&desk->dialogue);
        str_free(&desk->raw_output);
        str_free(&desk->replies);
    }
    free(solver->desks);
    str_free(&solver->identity);
    str_free(&solver->line);
    free(solver);
}
