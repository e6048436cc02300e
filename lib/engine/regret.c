#include "engine/regret.h"

#include <stdatomic.h>

#include "base/memory.h"
#include "engine/search_stage.h"

struct judge {
    struct teacher *teacher;
    atomic_long labels_reused, labels_missing, labels_foreign, moves_searched;
};

/* Reads the player's move. An illegal move is returned as the null move. */
static bool read_player_move(struct record *record, const struct board *board, struct move *move)
{
    if (!record_get(record, "move").doc)
        return fail(&record->bad, "no move; gen-move adds it");
    if (!position_read_answer(record, move))
        return false;
    if (!is_null_move(*move) && !is_legal(board, *move))
        *move = (struct move){0};
    return true;
}

/* Puts the judge's best moves in position->teacher. The record's label is reused only if the same engine and
 * settings made it. An unlabelled record gains the judge's label, so that agreement can be measured. Another
 * teacher's label stays in the record, but is not used. */
static enum search_status find_best(struct judge *judge, int worker, struct record *record,
                                    struct position *position)
{
    bool labelled = position->teacher.count;
    if (labelled && json_equals(record_get(record, "teacher_id"), teacher_id(judge->teacher))) {
        judge->labels_reused++;
        return SEARCH_OK;
    }
    ++*(labelled ? &judge->labels_foreign : &judge->labels_missing);
    enum search_status status =
        teacher_search(judge->teacher, worker, &position->board, NULL, &position->teacher, &record->bad);
    if (status == SEARCH_OK && !labelled) {
        teacher_emit_label(judge->teacher, &position->teacher, &record->added);
        struct json target = record_get(record, "target_move");
        if (target.doc) /* a new label would drop target_move, but this one came from no older label */
            emit_copy(&record->added, "target_move", target);
    }
    return status;
}

/* Takes the score from the best moves if the move is among them, and otherwise searches that move alone. */
static enum search_status score_move(struct judge *judge, int worker, const struct position *position,
                                     struct move move, int *score_cp, struct error *err)
{
    for (int i = 0; i < position->teacher.count; i++)
        if (same_move(position->teacher.moves[i].move, move)) {
            *score_cp = (int)position->teacher.moves[i].score_cp;
            return SEARCH_OK;
        }
    judge->moves_searched++;
    struct scored_moves result = {0};
    enum search_status status = teacher_search(judge->teacher, worker, &position->board, &move, &result, err);
    *score_cp = (int)result.moves[0].score_cp;
    return status;
}

static enum search_status score_record(void *context, int worker, struct record *record)
{
    struct judge *judge = context;
    struct position position;
    struct move move;
    if (!position_read(record, &position) || !read_player_move(record, &position.board, &move))
        return SEARCH_BAD_POSITION;
    int score_cp = 0;
    enum search_status status = find_best(judge, worker, record, &position);
    if (status == SEARCH_OK && !is_null_move(move))
        status = score_move(judge, worker, &position, move, &score_cp, &record->bad);
    if (status != SEARCH_OK)
        return status;

    struct str *out = &record->added;
    int best_cp = (int)position.teacher.moves[0].score_cp;
    emit_string(out, "judge_id", teacher_id(judge->teacher));
    emit_long(out, "best_score_cp", best_cp);
    if (is_null_move(move)) {
        emit_null(out, "move_score_cp");
        emit_null(out, "regret_cp");
    } else {
        emit_long(out, "move_score_cp", score_cp);
        emit_long(out, "regret_cp", MAX(best_cp - score_cp, 0));
    }
    return SEARCH_OK;
}

static void report_counts(const struct judge *judge, struct str *facts)
{
    teacher_emit_facts(judge->teacher, facts);
    emit_open(facts, "scoring", '{');
    emit_long(facts, "labels_reused", judge->labels_reused);
    emit_long(facts, "labels_missing", judge->labels_missing);
    emit_long(facts, "labels_foreign", judge->labels_foreign);
    emit_long(facts, "moves_searched", judge->moves_searched);
    emit_close(facts, '}');
    if (judge->labels_foreign)
        note("searched %ld labelled positions again, since other settings or another engine labelled them",
             (long)judge->labels_foreign);
}

void regrets_write(struct filter *filter, struct teacher *teacher, int jobs)
{
    struct judge judge = {.teacher = teacher};
    search_stage_run(filter, jobs, teacher_identity(teacher), score_record, &judge);
    report_counts(&judge, &filter->facts);
}
