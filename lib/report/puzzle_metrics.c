#include "report/puzzle_metrics.h"

#include <math.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/options.h"
#include "report/move_metrics.h"

const struct metric_def puzzle_metric_defs[PUZZLE_METRICS] = {
    [POSITION_ACCURACY] = {"position_accuracy", UNIT_PERCENT, RATE, .sense = HIGHER_IS_BETTER},
    [PUZZLE_ACCURACY] = {"puzzle_accuracy", UNIT_PERCENT, RATE, .sense = HIGHER_IS_BETTER},
    [FIRST_MOVE_ACCURACY] = {"first_move_accuracy", UNIT_PERCENT, RATE, .sense = HIGHER_IS_BETTER},
    [SANITY] = {"sanity", UNIT_PERCENT, RATE, .sense = HIGHER_IS_BETTER},
    [MEAN_REPLIES] = {"mean_replies", UNIT_AMOUNT, MEAN, .sense = NEITHER_IS_BETTER},
};

char *puzzle_title(const struct puzzle_position *task)
{
    struct str title = {0}, id = {0};
    bool named = json_present(task->id);
    if (named)
        emit_respelled(&id, NULL, task->id);
    else
        emit_string(&id, NULL, task->position.id);
    str_printf(&title, "%s %s", named ? "puzzle" : "position", id.data);
    str_free(&id);
    return title.data;
}

static bool read_chance(struct record *record, const struct puzzle_position *task,
                        struct chance_baseline *chance)
{
    char word[16] = "";
    json_chars(record_get(record, "mode"), word, sizeof word);
    int mode = choice_index(MODE_WORDS, word);
    if (mode < 0)
        return fail(&record->bad, "mode is not normal, cheating, pass or modulo");
    long attempts = 1;
    if (mode_retries(mode) && !(json_long(record_get(record, "max_attempts"), &attempts) && attempts > 0 &&
                                attempts <= MAX_ATTEMPTS))
        return fail(&record->bad, "max_attempts is not a whole number from 1 to %d", MAX_ATTEMPTS);
    struct move_list legal;
    legal_moves(&task->position.board, &legal);
    int right = MAX(json_count(record_get(record, "right_moves")), 1);
    if (right > legal.count)
        return fail(&record->bad, "there are more right_moves than legal moves");
    *chance = chance_baseline_of(mode, attempts, right, legal.count);
    return true;
}

bool puzzle_metrics_read(struct record *record, struct puzzle_position *task, struct puzzle_metrics *solving)
{
    struct move move;
    *solving = (struct puzzle_metrics){.constrained = is_constrained(record), .cut_off = cut_of(record)};
    if (!puzzle_position_read(record, task) ||
        !answer_read(record, &task->position.board, &move, &solving->legal) ||
        !field_amount(record, "rating", &solving->rating) || !read_chance(record, task, &solving->chance))
        return false;
    struct json correct = record_get(record, "correct"), replies = record_get(record, "replies");
    solving->correct = json_is_true(correct);
    if (json_type(correct) != JSON_BOOL)
        return fail(&record->bad, "correct is not true or false");
    if (solving->correct && !solving->legal)
        return fail(&record->bad, "correct is true, but the move is not legal");
    solving->replies = json_type(replies) == JSON_ARRAY ? (double)json_count(replies) : NAN;
    solving->index = (int)task->index, solving->length = (int)task->length;
    char *title = puzzle_title(task);
    solving->puzzle = hash_string(0, title);
    free(title);
    return true;
}

static double pick(const struct puzzle_metrics *solving, enum puzzle_metric metric,
                   struct chance_baseline odds, double sane)
{
    switch (metric) {
    case SANITY:
        return sane;
    case MEAN_REPLIES:
        return odds.replies;
    default:
        return metric == FIRST_MOVE_ACCURACY && solving->index ? NAN : odds.correct;
    }
}

double puzzle_metrics_value(const struct puzzle_metrics *solving, enum puzzle_metric metric)
{
    return pick(solving, metric, (struct chance_baseline){solving->correct, solving->replies},
                solving->constrained || solving->cut_off ? NAN : (double)solving->legal);
}

double puzzle_metrics_chance(const struct puzzle_metrics *solving, enum puzzle_metric metric)
{
    return pick(solving, metric, solving->chance, 1);
}
