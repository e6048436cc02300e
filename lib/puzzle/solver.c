#include "puzzle/solver.h"

#include <math.h>

#include "base/hash.h"
#include "base/memory.h"
#include "player/reply_record.h"
#include "puzzle/answer.h"
#include "puzzle/dialogue.h"

/* More samples in a round would save little time, and would be wasted after an early success. */
enum { MAX_SAMPLES_PER_ROUND = 16 };

/* The state of one position of the batch. */
struct slot {
    struct record *record;
    struct puzzle_position puzzle;
    struct judge_state state;
    struct dialogue dialogue;
    struct request *requests; /* samples_per_round of them */

    struct attempt_summary {
        int attempts;
        bool correct;
        struct move move;    /* the right move, else the first legal move */
        bool any_complete;   /* some reply was not cut off */
        enum move_error cut; /* the last reply's error, used if all were cut off */
        double latency_ms;
    } so_far;
    struct str raw_output; /* the reply with so_far.move, else the first reply */
    struct str replies;    /* the record's `replies`, as a JSON array that is still open */
};

struct solver {
    struct solver_settings settings;
    struct player *player;
    struct judge *judge;
    struct fingerprint prompt_id, mode_id, judge_id;
    int samples_per_round; /* attempts at each position in one round */
    struct slot *slots;
    int slot_count;
    struct str identity, line;
};

static bool needs_attempt(const struct solver *solver, const struct slot *slot)
{
    return !slot->record->bad.failed && !slot->so_far.correct &&
           slot->so_far.attempts < solver->settings.max_attempts;
}

static void begin_position(const struct solver *solver, struct slot *slot, struct record *record)
{
    const struct solver_settings *s = &solver->settings;
    slot->record = record;
    slot->so_far = (struct attempt_summary){0};
    if (!puzzle_position_read(record, &slot->puzzle))
        return;
    judge_state_init(&slot->state, &slot->puzzle, s->mode == MODE_MODULO);
    dialogue_begin(&slot->dialogue, &slot->puzzle, s->mode == MODE_CHEATING);
    str_clear(&slot->replies);
    emit_open(&slot->replies, NULL, '[');
}

static void submit_attempts(const struct solver *solver, struct slot *slot)
{
    const struct solver_settings *s = &solver->settings;
    const char *prompt = s->prompts ? dialogue_prompt(&slot->dialogue) : NULL;
    struct move_history recent = move_history_read(record_get(slot->record, "history"));
    recent.unknown = false; /* few puzzles have a history, so a missing one counts as empty */
    for (int i = 0; i < solver->samples_per_round && slot->so_far.attempts + i < s->max_attempts; i++) {
        struct request *request = &slot->requests[i];
        request->board = slot->puzzle.position.board;
        request->recent = recent;
        request->attempt = slot->so_far.attempts + i;
        request->rejected = slot->dialogue.rejected;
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

/* Updates the position's summary, and appends the reply to its `replies`. */
static void record_reply(const struct solver *solver, struct slot *slot, const struct request *request,
                         struct move move, bool correct)
{
    const struct reply *reply = &request->reply;
    struct attempt_summary *so_far = &slot->so_far;
    if (!so_far->attempts || correct || (is_null_move(so_far->move) && !is_null_move(move))) {
        so_far->move = move, so_far->correct = correct;
        str_clear(&slot->raw_output);
        str_append(&slot->raw_output, reply->text.data, reply->text.length);
    }
    so_far->cut = request_move(request, &(struct move){0});
    so_far->any_complete |= !is_cut_off(so_far->cut);
    so_far->attempts++;
    so_far->latency_ms += reply->latency_ms;

    struct str *out = &slot->replies;
    emit_open(out, NULL, '{');
    if (solver->settings.keep_prompts)
        emit_string(out, "prompt", request->prompt);
    emit_bytes(out, "raw_output", reply->text.data, reply->text.length);
    emit_move(out, move, correct);
    finish_reason_emit(reply, out);
    if (solver->settings.mode == MODE_MODULO && request->prompt)
        emit_long(out, "feedback_turns", slot->dialogue.turns);
    if (reply->prompt_tokens >= 0)
        emit_long(out, "prompt_tokens", reply->prompt_tokens);
    if (reply->output_tokens >= 0)
        emit_long(out, "output_tokens", reply->output_tokens);
    api_cost_emit(reply, out);
    value_emit(reply, out);
    emit_close(out, '}');
}

/* Extracts and judges a reply's move, and in modulo mode adds the critic's feedback. Returns false only if
 * the program cannot go on. */
static bool judge_reply(struct solver *solver, struct slot *slot, const struct request *request,
                        struct error *err)
{
    const struct reply *reply = &request->reply;
    if ((slot->record->caused_failure = reply->status == REPLY_FAILED))
        return fail(err, "%s", reply->error.message);
    if (reply->status != REPLY_OK) {
        /* The prompt was too long. The next round repeats this attempt with less feedback, at no cost. */
        if (!request->prompt || !dialogue_drop_oldest_turn(&slot->dialogue))
            error_set(&slot->record->bad, "%s", reply->error.message);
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
        judge_move(solver->judge, &slot->state, move, &verdict, &slot->record->bad) == SEARCH_BAD_ENGINE)
        return fail(err, "%s", slot->record->bad.message);
    record_reply(solver, slot, request, move, verdict.correct);
    if (modulo && is_null_move(move))
        dialogue_reject_illegal(&slot->dialogue, &slot->state, text->data);
    else if (modulo && !verdict.correct)
        dialogue_reject_wrong(&slot->dialogue, &slot->state, text->data, move,
                              request->prompt ? mate_status_after(&slot->state, move, &verdict)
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

static void emit_result(const struct solver *solver, struct slot *slot)
{
    struct str *out = &slot->record->added;
    const struct judge_state *state = &slot->state;
    position_add_id(slot->record, &slot->puzzle.position);
    emit_identity(solver, out);
    emit_string(out, "judge_engine", state->before.searched ? judge_engine(solver->judge) : NULL);
    emit_open(out, "right_moves", '[');
    for (int i = 0; i < state->solutions.count; i++)
        emit_string(out, NULL, uci_of(state->solutions.moves[i]).text);
    emit_close(out, ']');
    emit_bytes(out, "raw_output", slot->raw_output.data, slot->raw_output.length);
    emit_move(out, slot->so_far.move, slot->so_far.correct);
    emit_string(out, "error",
                !is_null_move(slot->so_far.move) ? NULL
                : slot->so_far.any_complete      ? "no_legal_move"
                                                 : move_error_name(slot->so_far.cut));
    emit_double(out, "latency_ms", round(1000 * slot->so_far.latency_ms) / 1000);
    emit_close(&slot->replies, ']');
    emit_raw(out, "replies", slot->replies.data);
}

/* Submits every position that needs another attempt, and waits for the replies. Returns false if no position
 * needed one. */
static bool ask_round(const struct solver *solver, int count)
{
    bool any = false;
    for (struct slot *slot = solver->slots; slot < solver->slots + count; slot++)
        if (needs_attempt(solver, slot)) {
            submit_attempts(solver, slot);
            any = true;
        }
    while (player_collect(solver->player))
        continue;
    return any;
}

/* Judges the replies in the order of their attempts, so a position's samples after its first right one are
 * ignored. If a hosted model fails, its other replies are still judged, because they have been paid for. */
static void judge_round(struct solver *solver, int count, struct error *err)
{
    for (struct slot *slot = solver->slots; slot < solver->slots + count; slot++)
        for (int i = 0; i < solver->samples_per_round && needs_attempt(solver, slot); i++) {
            const struct reply *reply = &slot->requests[i].reply;
            if (err->failed && reply->status == REPLY_FAILED)
                break;
            if (judge_reply(solver, slot, &slot->requests[i], err))
                continue;
            if (!slot->record->caused_failure || !reply->api_cost.remote)
                return;
            break;
        }
}

bool solver_work(void *context, int worker, struct record **records, int count, struct error *err)
{
    (void)worker;
    struct solver *solver = context;
    for (int i = 0; i < count; i++)
        begin_position(solver, &solver->slots[i], records[i]);
    while (!err->failed && ask_round(solver, count))
        judge_round(solver, count, err);
    for (int i = 0; i < count; i++)
        if (!records[i]->bad.failed && !needs_attempt(solver, &solver->slots[i])) {
            emit_result(solver, &solver->slots[i]);
            records[i]->keep_on_failure = solver->slots[i].requests->reply.api_cost.remote;
        }
    return !err->failed;
}

/* Sampling and the token limit go into mode_id only for a model, which is a player that has a selection.
 * Records and journals store these ids, so the hashed text must not change. */
static void set_ids(struct solver *solver)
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
    *solver = (struct solver){settings, player, judge, .slot_count = batch_size};
    solver->samples_per_round = settings.mode == MODE_PASS && settings.shares_prefixes
                                    ? MIN((int)settings.max_attempts, MAX_SAMPLES_PER_ROUND)
                                    : 1;
    solver->slots = xcalloc(batch_size, sizeof *solver->slots);
    for (int i = 0; i < batch_size; i++)
        solver->slots[i].requests = xcalloc(solver->samples_per_round, sizeof(struct request));
    set_ids(solver);
    return solver;
}

const char *solver_identity(const struct solver *solver)
{
    return solver->identity.data;
}

void solver_free(struct solver *solver)
{
    for (struct slot *slot = solver->slots; slot < solver->slots + solver->slot_count; slot++) {
        for (int i = 0; i < solver->samples_per_round; i++)
            request_free(&slot->requests[i]);
        free(slot->requests);
        dialogue_free(&slot->dialogue);
        str_free(&slot->raw_output);
        str_free(&slot->replies);
    }
    free(solver->slots);
    str_free(&solver->identity);
    str_free(&solver->line);
    free(solver);
}
