#include "report/move_metrics.h"

#include <math.h>
#include <string.h>

enum { CLIP_CP = 1000 };

const struct metric_def move_metric_defs[MOVE_METRICS] = {
    [PARSED] = {"parse_rate", UNIT_PERCENT, RATE, .sense = HIGHER_IS_BETTER},
    [LEGAL] = {"legal_move_rate", UNIT_PERCENT, RATE, .sense = HIGHER_IS_BETTER},
    [TOP1] = {"top1_agreement_rate", UNIT_PERCENT, RATE, .sense = HIGHER_IS_BETTER},
    [TOPK] = {"topk_agreement_rate", UNIT_PERCENT, RATE, .sense = HIGHER_IS_BETTER},
    [TARGET] = {"target_move_accuracy", UNIT_PERCENT, RATE, .sense = HIGHER_IS_BETTER},
    [EXACT] = {"exact_response_accuracy", UNIT_PERCENT, RATE, .sense = HIGHER_IS_BETTER},
    [BLUNDER_100] = {"blunder_100_rate", UNIT_PERCENT, RATE, .sense = LOWER_IS_BETTER},
    [BLUNDER_300] = {"blunder_300_rate", UNIT_PERCENT, RATE, .sense = LOWER_IS_BETTER},
    [BLUNDER_500] = {"blunder_500_rate", UNIT_PERCENT, RATE, .sense = LOWER_IS_BETTER},
    [OVERALL_REGRET] = {"overall_centipawn_regret", UNIT_COUNT, MEAN, .sense = LOWER_IS_BETTER},
    [CLIPPED_REGRET] = {"clipped_centipawn_regret", UNIT_COUNT, MEAN, .sense = LOWER_IS_BETTER},
    [REGRET] = {"average_centipawn_regret", UNIT_COUNT, MEAN, .sense = LOWER_IS_BETTER, .no_interval = true},
    [LATENCY] = {"latency_mean_ms", UNIT_AMOUNT, MEAN, .sense = NEITHER_IS_BETTER, .no_interval = true},
    [MEDIAN_REGRET] = {"median_centipawn_regret", UNIT_COUNT, MEDIAN, .sense = LOWER_IS_BETTER},
    [LATENCY_P50] = {"latency_p50_ms", UNIT_AMOUNT, MEDIAN, .sense = NEITHER_IS_BETTER, .no_interval = true},
    [LATENCY_P95] = {"latency_p95_ms", UNIT_AMOUNT, P95, .sense = NEITHER_IS_BETTER, .no_interval = true},
};

/* The answer as trained: the move, at most a space before it, and then the end of the text. */
static bool is_exactly(struct json raw_output, struct move move)
{
    char answer[sizeof(struct move_text) + 1] = " ";
    memcpy(answer + 1, uci_of(move).text, sizeof answer - 1);
    return json_equals(raw_output, answer) || json_equals(raw_output, answer + 1);
}

bool answer_read(struct record *record, const struct board *board, struct move *move, bool *legal)
{
    if (!position_read_answer(record, move))
        return false;
    struct json claim = record_get(record, "legal");
    *legal = json_present(record_get(record, "move")) && is_legal(board, *move);
    return !json_present(claim) || (json_type(claim) == JSON_BOOL && json_is_true(claim) == *legal) ||
           fail(&record->bad, "legal should be %s for this move and fen", *legal ? "true" : "false");
}

enum move_error cut_of(const struct record *record)
{
    struct json error = record_get(record, "error");
    return json_equals(error, move_error_name(MOVE_TRUNCATED))  ? MOVE_TRUNCATED
           : json_equals(error, move_error_name(MOVE_FILTERED)) ? MOVE_FILTERED
                                                                : MOVE_OK;
}

bool is_constrained(const struct record *record)
{
    return json_equals(record_get(record, "selection"), "legal-rerank");
}

static bool judge_move(struct record *record, const struct position *position, enum target source,
                       struct move_metrics *o)
{
    struct move move;
    bool legal;
    if (!answer_read(record, &position->board, &move, &legal))
        return false;
    o->parsed = json_present(record_get(record, "move")), o->legal = legal;
    struct move_list list;
    legal_moves(&position->board, &list);
    o->legal_moves = list.count;
    o->teacher_moves = position->teacher.count;
    for (int i = 0; i < position->teacher.count; i++)
        if (same_move(move, position->teacher.moves[i].move))
            o->top1 = i == 0, o->topk = true;
    if (!position_has_target(record, position, source))
        return true;

    struct scored_moves target;
    if (!position_target(record, position, source, &target))
        return false;
    struct json raw_output = record_get(record, "raw_output");
    o->has_target = true;
    o->on_target = same_move(move, target.moves[0].move);
    o->generated = json_present(raw_output);
    o->exact = is_exactly(raw_output, target.moves[0].move);
    return true;
}

static double clip(double score)
{
    return score > CLIP_CP ? CLIP_CP : score < -CLIP_CP ? -CLIP_CP : score;
}

static float loss_or_zero(double loss)
{
    return loss < 0 ? 0 : (float)loss; /* a NAN stays one */
}

static bool read_regret(struct record *record, struct move_metrics *o)
{
    double regret, best, played;
    if (!field_number(record, "regret_cp", &regret) || !field_number(record, "best_score_cp", &best) ||
        !field_number(record, "move_score_cp", &played))
        return false;
    o->regret = o->legal ? loss_or_zero(regret) : NAN;
    o->clipped_regret = isnan(o->regret) ? NAN : loss_or_zero(clip(best) - clip(played));
    o->overall_regret = o->legal ? o->clipped_regret : (float)(clip(best) + CLIP_CP); /* as a forfeit */
    return true;
}

bool move_metrics_read(struct record *record, enum target source, struct position *position,
                       struct move_metrics *o)
{
    *o = (struct move_metrics){.cut = cut_of(record), .constrained = is_constrained(record)};
    return slice_key_read(record, position, &o->place) && judge_move(record, position, source, o) &&
           read_regret(record, o) && field_amount(record, "latency_ms", &o->latency_ms);
}

static double only_if(bool counts, double value)
{
    return counts ? value : NAN;
}

double move_metrics_value(const struct move_metrics *o, enum move_metric metric)
{
    if (o->cut && move_metric_defs[metric].sense != NEITHER_IS_BETTER)
        return NAN;
    switch (metric) {
    case PARSED:
        return only_if(!o->constrained, o->parsed);
    case LEGAL:
        return only_if(!o->constrained, o->legal);
    case TOP1:
        return only_if(o->teacher_moves, o->top1);
    case TOPK:
        return only_if(o->teacher_moves, o->topk);
    case TARGET:
        return only_if(o->has_target, o->on_target);
    case EXACT:
        return only_if(o->generated && !o->constrained, o->exact);
    case BLUNDER_100:
        return only_if(!isnan(o->regret), o->regret >= 100);
    case BLUNDER_300:
        return only_if(!isnan(o->regret), o->regret >= 300);
    case BLUNDER_500:
        return only_if(!isnan(o->regret), o->regret >= 500);
    case OVERALL_REGRET:
        return o->overall_regret;
    case CLIPPED_REGRET:
        return o->clipped_regret;
    case REGRET:
    case MEDIAN_REGRET:
        return o->regret;
    default:
        return o->latency_ms;
    }
}
