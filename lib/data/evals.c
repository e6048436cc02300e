#include "data/evals.h"

#include <stdatomic.h>
#include <string.h>

#include "base/memory.h"
#include "chess/position.h"
#include "stream/stage.h"

/* Hashed into every teacher_id. Change this version whenever labels are read differently from the dump. */
#define LABEL_RULE "lichess-evals-2"

enum { BATCH_SIZE = 256, MAX_MATE_MOVES = 10000, MAX_CP = MATE_CP - MAX_MATE_MOVES - 1 };

/* Stockfish stops at depth 245. The dump contains fabricated searches that claim much more. */
enum { MAX_DEPTH = 255 };

/* Why a position is left out, or LABELLED if it is written. */
enum outcome { IMPOSSIBLE, FINISHED, UNSOUND, SHALLOW, LABELLED };
static const char *const outcome_names[] = {"impossible", "finished", "unsound", "shallow"};

struct reader {
    const struct evals_settings *settings;
    struct fingerprint id;
    atomic_long left_out[LABELLED];
};

/* One search of a position. */
struct evaluation {
    long depth, knodes;
    bool sound; /* passes the checks listed in evals.h */
    struct scored_moves moves;
};

/* Converts a PV's score from White's point of view to the mover's. An impossible score clears *sound. */
static bool read_score(struct json pv, enum color mover, double *score_cp, bool *sound, struct error *err)
{
    long value;
    bool mate = json_present(json_get(pv, "mate"));
    if (!json_long(json_get(pv, mate ? "mate" : "cp"), &value))
        return fail(err, "a line has no whole number as cp or mate");
    long limit = mate ? MAX_MATE_MOVES : MAX_CP;
    if (value > limit || value < -limit || (mate && !value)) {
        *sound = false;
        return true;
    }
    if (mate)
        value = (value > 0 ? MATE_CP : -MATE_CP) - value;
    *score_cp = (int)(mover == WHITE ? value : -value);
    return true;
}

/* Keeps the moves best first, and ties in the dump's order. If two PVs begin with the same move, only the
 * first PV is used. */
static void insert_move(struct scored_moves *list, struct scored_move item)
{
    for (int i = 0; i < list->count; i++)
        if (same_move(list->moves[i].move, item.move))
            return;
    int at = list->count++;
    for (; at && list->moves[at - 1].score_cp < item.score_cp; at--)
        list->moves[at] = list->moves[at - 1];
    list->moves[at] = item;
}

/* The ply of a PV, counted from 1, at which its score says that mate is given; 0 if the score is not a
 * mate. */
static int mating_ply(int score_cp)
{
    if (abs(score_cp) <= MAX_CP)
        return 0;
    return 2 * (MATE_CP - abs(score_cp)) - (score_cp > 0);
}

/* Plays a PV to check it, and sets item->move to its first move. A PV may stop short of its claimed mate. */
static bool line_agrees_with_score(struct board board, const char *line, struct scored_move *item)
{
    int plies = 0, mate = mating_ply((int)item->score_cp);
    for (size_t length; (length = strcspn(line += strspn(line, " "), " ")); line += length) {
        struct move move;
        struct error illegal;
        if (!lichess_move_read(&board, line, length, &move, &illegal))
            return false;
        if (!plies++)
            item->move = move;
        make_move(&board, move);
    }
    if (!plies || (mate && plies > mate))
        return false;
    if (in_check(&board) && !has_legal_move(&board))
        return plies % 2 ? item->score_cp > 0 : item->score_cp < 0;
    return !mate || (plies < mate && board_ending(&board) == NOT_ENDED);
}

static bool read_pv(struct json pv, const struct board *board, struct evaluation *eval, struct str *line,
                    struct error *err)
{
    struct scored_move item = {0};
    str_clear(line);
    if (!json_string(json_get(pv, "line"), line))
        return fail(err, "a member of pvs has no line");
    if (!read_score(pv, board->turn, &item.score_cp, &eval->sound, err))
        return false;
    eval->sound = eval->sound && line_agrees_with_score(*board, line->data, &item);
    if (eval->sound)
        insert_move(&eval->moves, item);
    return true;
}

static bool read_evaluation(struct json value, const struct board *board, struct evaluation *eval,
                            struct str *scratch, struct error *err)
{
    struct json pvs = json_get(value, "pvs");
    if (json_type(pvs) != JSON_ARRAY || !json_long(json_get(value, "depth"), &eval->depth))
        return fail(err, "each needs pvs and a depth");
    if (!json_long(json_get(value, "knodes"), &eval->knodes))
        eval->knodes = 0;
    eval->moves.count = 0;
    eval->sound = json_count(pvs) > 0 && eval->depth <= MAX_DEPTH;
    for (struct json pv = json_first(pvs); pv.doc; pv = json_next(pv))
        if (!read_pv(pv, board, eval, scratch, err))
            return false;
    return true;
}

static bool is_better(const struct evaluation *a, const struct evaluation *b)
{
    if (a->moves.count != b->moves.count)
        return a->moves.count > b->moves.count;
    return a->depth != b->depth ? a->depth > b->depth : a->knodes > b->knodes;
}

/* Scores from different searches are not comparable, so all the moves of a label come from one search. */
static enum outcome choose_evaluation(const struct evals_settings *settings, struct record *record,
                                      const struct board *board, struct evaluation *best, struct str *scratch)
{
    enum outcome outcome = UNSOUND;
    for (struct json item = json_first(record_get(record, "evals")); item.doc; item = json_next(item)) {
        struct evaluation eval;
        if (!read_evaluation(item, board, &eval, scratch, &record->bad)) {
            error_prefix(&record->bad, "evals");
            break;
        }
        if (!eval.sound)
            continue;
        eval.moves.count = MIN(eval.moves.count, (int)settings->multipv);
        if (eval.depth < settings->minimum_depth) {
            outcome = MAX(outcome, SHALLOW);
        } else if (outcome != LABELLED || is_better(&eval, best)) {
            *best = eval;
            outcome = LABELLED;
        }
    }
    return outcome;
}

/* Adds the label to the record. The return value has no meaning if record->bad is set. */
static enum outcome label_record(const struct reader *reader, struct record *record, struct str *scratch)
{
    struct board board;
    struct evaluation best;
    struct error impossible;
    str_clear(scratch);
    if (!json_string(record_get(record, "fen"), scratch) ||
        json_type(record_get(record, "evals")) != JSON_ARRAY) {
        error_set(&record->bad, "not a line of Lichess's evaluations, with a fen and a list of evals");
        return UNSOUND;
    }
    if (!fen_read(scratch->data, &board, &impossible))
        return IMPOSSIBLE;
    if (board_ending(&board) != NOT_ENDED)
        return FINISHED;
    enum outcome outcome = choose_evaluation(reader->settings, record, &board, &best, scratch);
    if (outcome != LABELLED)
        return outcome;
    record_drop(record, "evals");
    emit_string(&record->added, "fen", fen_of(&board).text);
    position_emit_teacher(&best.moves, &record->added);
    emit_string(&record->added, "teacher_id", reader->id.hex);
    emit_long(&record->added, "teacher_depth", best.depth);
    return LABELLED;
}

static bool label_batch(void *context, int worker, struct record **records, int count, struct error *err)
{
    (void)worker, (void)err;
    struct reader *reader = context;
    struct str scratch = {0};
    for (int i = 0; i < count; i++) {
        enum outcome outcome = label_record(reader, records[i], &scratch);
        records[i]->left_out = outcome != LABELLED && !records[i]->bad.failed;
        if (records[i]->left_out)
            reader->left_out[outcome]++;
    }
    str_free(&scratch);
    return true;
}

void write_evals(struct filter *filter, const struct evals_settings *settings)
{
    char *description =
        xformat(LABEL_RULE " multipv=%ld minimum-depth=%ld", settings->multipv, settings->minimum_depth);
    struct reader reader = {settings, .id = fingerprint_of(description)};
    free(description);
    stage_run(filter, &(struct stage){(int)settings->jobs, BATCH_SIZE, NULL, &reader, label_batch});

    note("left out: %ld impossible or Chess960, %ld finished, %ld with no sound evaluation, %ld too shallow",
         (long)reader.left_out[IMPOSSIBLE], (long)reader.left_out[FINISHED], (long)reader.left_out[UNSOUND],
         (long)reader.left_out[SHALLOW]);
    emit_string(&filter->facts, "teacher_id", reader.id.hex);
    emit_open(&filter->facts, "left_out", '{');
    for (int outcome = 0; outcome < LABELLED; outcome++)
        emit_long(&filter->facts, outcome_names[outcome], reader.left_out[outcome]);
    emit_close(&filter->facts, '}');
}
