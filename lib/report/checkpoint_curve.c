#include "report/checkpoint_curve.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "report/move_metrics.h"

/* The checkpoints of one curve agree in these fields, so they were evaluated in the same way. */
static const char *const curve_fields[] = {"positions_id", "teacher_id", "judge_id", "prompt_id",
                                           "selection"};

/* Compares JSON text, which is enough because summaries write their identity fields in canonical form. */
static bool same_json_text(struct json a, struct json b)
{
    int a_length, b_length;
    const char *a_text = json_source(a, &a_length), *b_text = json_source(b, &b_length);
    return a_length == b_length && !memcmp(a_text, b_text, a_length);
}

static bool same_curve(struct json a, struct json b)
{
    for (int i = 0; i < LENGTH(curve_fields); i++)
        if (!same_json_text(json_get(a, curve_fields[i]), json_get(b, curve_fields[i])))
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

/* Orders checkpoints best first, by the rule of pipelines/pick.sh: lowest overall regret, then highest top-1
 * agreement, then highest parse rate, then the later step. A null metric counts as a tie. */
static int best_first(const void *left, const void *right)
{
    static const enum move_metric criteria[] = {OVERALL_REGRET, TOP1, PARSED};
    const struct other_group *const *a = left, *const *b = right;
    for (int i = 0; i < LENGTH(criteria); i++) {
        const struct metric_def *m = &move_metric_defs[criteria[i]];
        double lead =
            (double)m->direction * (number_at((*a)->summary, m->name) - number_at((*b)->summary, m->name));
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

/* Emits the steps, best first. Hides every checkpoint's own section except those of the base model (step 0)
 * and the best checkpoint. */
static void emit_ranking(struct other_group **points, int count, struct str *out)
{
    qsort(points, count, sizeof *points, best_first);
    bool best_found = false;
    emit_open(out, "ranking", '[');
    for (int i = 0; i < count; i++) {
        emit_copy(out, NULL, json_get(points[i]->summary, "checkpoint_step"));
        points[i]->hidden = best_found && step_of(points[i]) > 0;
        best_found |= step_of(points[i]) > 0;
    }
    emit_close(out, ']');
}

static void emit_curve(struct other_group **points, int count, const void *run, cost_function *cost_of,
                       struct str *out)
{
    static const char *const copied[] = {"positions", "games", "random_mover"};
    emit_open(out, NULL, '{');
    for (int i = 0; i < LENGTH(curve_fields); i++)
        emit_copy(out, curve_fields[i], json_get(points[0]->summary, curve_fields[i]));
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

void checkpoint_curves_emit(struct json run_id, const void *run, cost_function *cost_of,
                            struct other_group *groups, int count, struct str *out)
{
    struct other_group *remaining[REPORT_MAX_GROUPS], *points[REPORT_MAX_GROUPS];
    int remaining_count = 0;
    for (struct other_group *group = groups; group < groups + count; group++)
        if (json_present(run_id) && step_of(group) >= 0 &&
            same_json_text(json_get(group->summary, "checkpoint_run_id"), run_id))
            remaining[remaining_count++] = group;
    emit_open(out, NULL, '[');
    while (remaining_count) {
        int taken = 1, kept = 0;
        points[0] = remaining[0];
        for (int i = 1; i < remaining_count; i++)
            if (same_curve(points[0]->summary, remaining[i]->summary))
                points[taken++] = remaining[i];
            else
                remaining[kept++] = remaining[i];
        remaining_count = kept;
        emit_curve(points, taken, run, cost_of, out);
    }
    emit_close(out, ']');
}
