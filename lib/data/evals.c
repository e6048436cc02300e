#include "data/evals.h"

#include <stdatomic.h>
#include <string.h>

#include "base/memory.h"
#include "chess/position.h"
#include "stream/stage.h"

/* Part of every teacher_id. A change to how labels are read from the dump must change it. */
#define LABEL_RULE "lichess-evals-2"

enum { BATCH_SIZE = 256, LONGEST_MATE = 10000, HIGHEST_CP = MATE_CP - LONGEST_MATE - 1 };

/* Stockfish stops at depth 245. People have sent Lichess made-up searches of far more. */
enum { DEEPEST_SEARCH = 255 };

enum fate { IMPOSSIBLE, FINISHED, UNSOUND, SHALLOW, LABELLED };
static const char *const fate_names[] = {"impossible", "finished", "unsound", "shallow"};

struct reader {
    const struct evals_settings *plan;
    struct fingerprint id;
    atomic_long left_out[LABELLED];
};

struct evaluation {
    long depth, knodes;
    bool sound; /* its depth and scores are possible, and every line is legal and agrees with its score */
    struct scored_moves moves;
};

/* The dump's scores are White's. */
static bool read_score(struct json pv, enum color mover, int *score_cp, bool *sound, struct error *err)
{
    long value;
    bool mate = json_present(json_get(pv, "mate"));
    if (!json_long(json_get(pv, mate ? "mate" : "cp"), &value))
        return fail(err, "a line has no whole number as cp or mate");
    long limit = mate ? LONGEST_MATE : HIGHEST_CP;
    if (value > limit || value < -limit || (mate && !value)) {
        *sound = false;
        return true;
    }
    if (mate)
        value = (value > 0 ? MATE_CP : -MATE_CP) - value;
    *score_cp = (int)(mover == WHITE ? value : -value);
    return true;
}

/* Keeps the moves best first, and in the dump's order where they tie. A move's first line is the one that
 * counts. */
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

/* The ply of a line, from 1, at which the mover's score says that someone mates; 0 if it is no mate score. */
static int mating_ply(int score_cp)
{
    if (abs(score_cp) <= HIGHEST_CP)
        return 0;
    return 2 * (MATE_CP - abs(score_cp)) - (score_cp > 0);
}

/* Plays the line, and sets the item's move to its first. A line may stop short of the mate that it claims. */
static bool line_agrees_with_score(struct board board, const char *line, struct scored_move *item)
{
    int plies = 0, mate = mating_ply(item->score_cp);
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
    eval->sound = json_count(pvs) > 0 && eval->depth <= DEEPEST_SEARCH;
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

/* Scores of different searches cannot be ranked together, so a label comes from one. */
static enum fate choose(const struct evals_settings *plan, struct record *record, const struct board *board,
                        struct evaluation *best, struct str *scratch)
{
    enum fate fate = UNSOUND;
    for (struct json item = json_first(record_get(record, "evals")); item.doc; item = json_next(item)) {
        struct evaluation eval;
        if (!read_evaluation(item, board, &eval, scratch, &record->bad)) {
            error_prefix(&record->bad, "evals");
            break;
        }
        if (!eval.sound)
            continue;
        eval.moves.count = MIN(eval.moves.count, (int)plan->multipv);
        if (eval.depth < plan->minimum_depth) {
            fate = MAX(fate, SHALLOW);
        } else if (fate != LABELLED || is_better(&eval, best)) {
            *best = eval;
            fate = LABELLED;
        }
    }
    return fate;
}

/* The fate is of no account if the record is bad. */
static enum fate label(const struct reader *reader, struct record *record, struct str *scratch)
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
    enum fate fate = choose(reader->plan, record, &board, &best, scratch);
    if (fate != LABELLED)
        return fate;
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
        enum fate fate = label(reader, records[i], &scratch);
        records[i]->left_out = fate != LABELLED && !records[i]->bad.failed;
        if (records[i]->left_out)
            reader->left_out[fate]++;
    }
    str_free(&scratch);
    return true;
}

void write_evals(struct filter *filter, const struct evals_settings *plan)
{
    char *description =
        xformat(LABEL_RULE " multipv=%ld minimum-depth=%ld", plan->multipv, plan->minimum_depth);
    struct reader reader = {plan, .id = fingerprint_of(description)};
    free(description);
    stage_run(filter, &(struct stage){(int)plan->jobs, BATCH_SIZE, NULL, &reader, label_batch});

    note("left out: %ld impossible or Chess960, %ld finished, %ld with no sound evaluation, %ld too shallow",
         (long)reader.left_out[IMPOSSIBLE], (long)reader.left_out[FINISHED], (long)reader.left_out[UNSOUND],
         (long)reader.left_out[SHALLOW]);
    emit_string(&filter->facts, "teacher_id", reader.id.hex);
    emit_open(&filter->facts, "left_out", '{');
    for (int fate = 0; fate < LABELLED; fate++)
        emit_long(&filter->facts, fate_names[fate], reader.left_out[fate]);
    emit_close(&filter->facts, '}');
}
