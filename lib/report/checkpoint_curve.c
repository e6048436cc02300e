#include "report/checkpoint_curve.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "report/move_metrics.h"

static const char *const shared[] = {"positions_id", "teacher_id", "judge_id", "prompt_id", "selection"};

/* Summaries spell their identities one way. */
static bool same_source(struct json a, struct json b)
{
    int a_length, b_length;
    const char *a_text = json_source(a, &a_length), *b_text = json_source(b, &b_length);
    return a_length == b_length && !memcmp(a_text, b_text, a_length);
}

static bool same_curve(struct json a, struct json b)
{
    for (int i = 0; i < LENGTH(shared); i++)
        if (!same_source(json_get(a, shared[i]), json_get(b, shared[i])))
            return false;
    return true;
}

static double step_of(const struct other_group *point)
{
    return number_at(point->summary, "checkpoint_step");
}

static int by_step(const void *left, const void *right)
{
    const struct other_group *const *a = left, *const *b = right;
    return (step_of(*a) == step_of(*b) ? *a > *b : step_of(*a) > step_of(*b)) ? 1 : -1;
}

/* The rule by which pick chooses. A figure that is null decides nothing. */
static int by_merit(const void *left, const void *right)
{
    static const enum move_metric deciding[] = {OVERALL_REGRET, TOP1, PARSED};
    const struct other_group *const *a = left, *const *b = right;
    for (int i = 0; i < LENGTH(deciding); i++) {
        const struct metric_def *m = &move_metric_defs[deciding[i]];
        double lead =
            (double)m->sense * (number_at((*a)->summary, m->name) - number_at((*b)->summary, m->name));
        if (lead > 0 || lead < 0)
            return lead > 0 ? -1 : 1;
    }
    return by_step(right, left);
}

static void emit_point(const struct other_group *point, struct training_cost cost, struct str *out)
{
    emit_open(out, NULL, '{');
    emit_copy(out, "step", json_get(point->summary, "checkpoint_step"));
    emit_double(out, "training_positions", cost.positions);
    emit_double(out, "training_seconds", cost.seconds);
    static const char *const copied[] = {"player", "player_id", "scored_moves", "intervals"};
    for (int i = 0; i < LENGTH(copied); i++)
        emit_copy(out, copied[i], json_get(point->summary, copied[i]));
    for (int m = 0; m < MOVE_METRICS; m++)
        emit_copy(out, move_metric_defs[m].name, json_get(point->summary, move_metric_defs[m].name));
    emit_close(out, '}');
}

static void emit_ranking(struct other_group **points, int count, struct str *out)
{
    qsort(points, count, sizeof *points, by_merit);
    bool best_found = false;
    emit_open(out, "ranking", '[');
    for (int i = 0; i < count; i++) {
        emit_copy(out, NULL, json_get(points[i]->summary, "checkpoint_step"));
        points[i]->covered = best_found && step_of(points[i]) > 0;
        best_found |= step_of(points[i]) > 0;
    }
    emit_close(out, ']');
}

static void emit_curve(struct other_group **points, int count, const void *run, cost_function *cost_of,
                       struct str *out)
{
    static const char *const copied[] = {"positions", "games", "random_mover"};
    emit_open(out, NULL, '{');
    for (int i = 0; i < LENGTH(shared); i++)
        emit_copy(out, shared[i], json_get(points[0]->summary, shared[i]));
    for (int i = 0; i < LENGTH(copied); i++)
        emit_copy(out, copied[i], json_get(points[0]->summary, copied[i]));
    qsort(points, count, sizeof *points, by_step);
    emit_open(out, "points", '[');
    for (int i = 0; i < count; i++)
        emit_point(points[i], cost_of(run, step_of(points[i])), out);
    emit_close(out, ']');
    emit_ranking(points, count, out);
    emit_close(out, '}');
}

void curves_emit(struct json run_id, const void *run, cost_function *cost_of, struct other_group *groups,
                 int count, struct str *out)
{
    struct other_group *left[REPORT_MAX_GROUPS], *points[REPORT_MAX_GROUPS];
    int left_count = 0;
    for (struct other_group *group = groups; group < groups + count; group++)
        if (json_present(run_id) && step_of(group) >= 0 &&
            same_source(json_get(group->summary, "checkpoint_run_id"), run_id))
            left[left_count++] = group;
    emit_open(out, NULL, '[');
    while (left_count) {
        int taken = 1, kept = 0;
        points[0] = left[0];
        for (int i = 1; i < left_count; i++)
            *(same_curve(points[0]->summary, left[i]->summary) ? &points[taken++] : &left[kept++]) = left[i];
        left_count = kept;
        emit_curve(points, taken, run, cost_of, out);
    }
    emit_close(out, ']');
}
