/* The records of gen-move and score-sf: how well a player answers frozen positions. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "player/extract.h"
#include "report/move_metrics.h"
#include "stats/estimate.h"

enum { EXAMPLES = 4, BLUNDER_CP = 100 };

struct example {
    double regret;
    struct str json;
};

struct group {
    struct move_metrics *outcomes;
    size_t count, capacity;
    struct slice_counts census;
    uint64_t positions_hash; /* a sum, so that order does not count */
    long errors[MOVE_FILTERED + 1];
    bool has_splits;
    struct cluster_sums prompt_tokens, output_tokens;
    struct example worst[EXAMPLES], refused[EXAMPLES];
};

static bool claims(const struct record *record)
{
    return record_get(record, "move").doc || record_get(record, "legal").doc;
}

/* Keeps the EXAMPLES of greatest regret, the earliest of equals. */
static void offer(struct example *list, double regret, const struct record *record,
                  const struct position *position)
{
    static const char *const shown[] = {"raw_output",    "move",          "error",
                                        "best_score_cp", "move_score_cp", "regret_cp"};
    int place = EXAMPLES;
    while (place > 0 && (!list[place - 1].json.length || list[place - 1].regret < regret))
        place--;
    if (place == EXAMPLES)
        return;
    struct str json = list[EXAMPLES - 1].json;
    str_clear(&json);
    emit_open(&json, NULL, '{');
    emit_string(&json, "position_id", position->id);
    emit_string(&json, "fen", fen_of(&position->board).text);
    const struct scored_move *best = position->teacher.count ? position->teacher.moves : NULL;
    emit_string(&json, "teacher_move", best ? uci_of(best->move).text : NULL);
    emit_double(&json, "teacher_score_cp", best ? (double)best->score_cp : NAN);
    for (int i = 0; i < LENGTH(shown); i++)
        emit_copy(&json, shown[i], record_get(record, shown[i]));
    emit_close(&json, '}');
    memmove(list + place + 1, list + place, (EXAMPLES - 1 - place) * sizeof *list);
    list[place] = (struct example){regret, json};
}

static bool add(void *state, struct record *record, const struct report_settings *settings)
{
    struct group *group = state;
    struct position position;
    struct move_metrics o;
    double prompt_tokens, output_tokens;
    if (!move_metrics_read(record, settings->target, &position, &o) ||
        !field_amount(record, "prompt_tokens", &prompt_tokens) ||
        !field_amount(record, "output_tokens", &output_tokens))
        return false;

    RESERVE(group->outcomes, group->capacity, group->count + 1);
    group->outcomes[group->count++] = o;
    group->census.positions[o.place.phase][o.place.split]++;
    group->has_splits |= json_present(record_get(record, "split"));
    group->positions_hash += hash_mix(board_key(&position.board), o.place.split);
    cluster_sums_add(&group->prompt_tokens, prompt_tokens);
    cluster_sums_add(&group->output_tokens, output_tokens);
    if (o.regret >= BLUNDER_CP)
        offer(group->worst, o.regret, record, &position);
    if (!o.legal) {
        bool empty = json_equals(record_get(record, "error"), move_error_name(MOVE_EMPTY_OUTPUT));
        group->errors[o.cut      ? o.cut
                      : o.parsed ? MOVE_ILLEGAL
                      : empty    ? MOVE_EMPTY_OUTPUT
                                 : MOVE_INVALID_UCI]++;
        offer(group->refused, 0, record, &position);
    }
    return true;
}

struct figures {
    struct cluster_sums positions;
    struct cluster_sums player[MOVE_MEANS], random[EXACT + 1]; /* a random mover's expected values */
};

static void observe(struct figures *f, const struct move_metrics *o)
{
    double chance = 1.0 / o->legal_moves;
    cluster_sums_add(&f->positions, 1);
    for (int m = 0; m < MOVE_MEANS; m++)
        cluster_sums_add(&f->player[m], move_metrics_value(o, m));
    cluster_sums_add(&f->random[PARSED], 1);
    cluster_sums_add(&f->random[LEGAL], 1);
    if (o->teacher_moves) {
        cluster_sums_add(&f->random[TOP1], chance);
        cluster_sums_add(&f->random[TOPK], chance * o->teacher_moves);
    }
    if (o->has_target) {
        cluster_sums_add(&f->random[TARGET], chance);
        cluster_sums_add(&f->random[EXACT], chance);
    }
}

/* The outcomes are sorted by game. */
static struct figures figures_of(const struct group *group, struct slice slice)
{
    struct figures f = {0};
    for (const struct move_metrics *o = group->outcomes, *end = o + group->count; o < end; o++) {
        if (in_slice(o->place, slice))
            observe(&f, o);
        if (f.positions.size == 0 || (o + 1 < end && o[1].place.game == o->place.game))
            continue;
        cluster_sums_end_cluster(&f.positions);
        for (int m = 0; m < MOVE_MEANS; m++)
            cluster_sums_end_cluster(&f.player[m]);
    }
    return f;
}

static void emit_quantiles(const struct group *group, struct slice slice, struct str *out)
{
    double *values = xcalloc(group->count, sizeof *values);
    for (int m = MOVE_MEANS; m < MOVE_METRICS; m++) {
        size_t count = 0;
        for (const struct move_metrics *o = group->outcomes; o < group->outcomes + group->count; o++)
            if (in_slice(o->place, slice) && !isnan(values[count] = move_metrics_value(o, m)))
                count++;
        emit_double(out, move_metric_defs[m].name,
                    quantile(values, count, quantile_share(&move_metric_defs[m])));
    }
    free(values);
}

static void emit_slice(const void *group, struct slice slice, struct str *out)
{
    struct figures f = figures_of(group, slice);
    emit_long(out, "positions", (long)f.positions.count);
    emit_long(out, "games", (long)f.positions.clusters);
    emit_long(out, "labelled_positions", (long)f.player[TOP1].count);
    emit_long(out, "scored_moves", (long)f.player[REGRET].count);
    for (int m = 0; m < MOVE_MEANS; m++)
        emit_double(out, move_metric_defs[m].name, cluster_sums_average(&f.player[m]));
    emit_quantiles(group, slice, out);

    emit_open(out, "intervals", '{');
    for (int m = 0; m <= CLIPPED_REGRET; m++)
        emit_interval(out, move_metric_defs[m].name,
                      move_metric_defs[m].summary == RATE ? cluster_sums_rate(&f.player[m])
                                                          : cluster_sums_mean(&f.player[m]));
    emit_close(out, '}');
    emit_open(out, "random_mover", '{');
    for (int m = 0; m < LENGTH(f.random); m++)
        emit_double(out, move_metric_defs[m].name, cluster_sums_average(&f.random[m]));
    emit_close(out, '}');
}

static void emit_speed(const struct group *group, struct str *out)
{
    struct cluster_sums latency = {0};
    for (size_t i = 0; i < group->count; i++)
        cluster_sums_add(&latency, group->outcomes[i].latency_ms);
    double rate = 1000 / cluster_sums_average(&latency);
    double prompt = cluster_sums_average(&group->prompt_tokens),
           output = cluster_sums_average(&group->output_tokens);
    emit_double(out, "positions_per_second", rate);
    emit_double(out, "prompt_tokens_per_second", rate * prompt);
    emit_double(out, "output_tokens_per_second", rate * output);
}

static void emit_examples(const struct example *list, const char *key, struct str *out)
{
    emit_open(out, key, '[');
    for (int i = 0; i < EXAMPLES && list[i].json.length; i++)
        emit_raw(out, NULL, list[i].json.data);
    emit_close(out, ']');
}

static void emit(void *state, struct str *out)
{
    struct group *group = state;
    qsort(group->outcomes, group->count, sizeof *group->outcomes, by_game);
    char positions_id[16];
    snprintf(positions_id, sizeof positions_id, "%012" PRIx64, group->positions_hash >> 16);
    emit_string(out, "positions_id", positions_id);
    emit_bool(out, "constrained", group->outcomes->constrained);
    emit_bool(out, "has_splits", group->has_splits);
    size_t train = slice_count(&group->census, (struct slice){-1, SPLIT_TRAIN});
    emit_bool(out, "mixes_train_and_held_out", train > 0 && train < group->count);
    emit_slices(&group->census, emit_slice, group, out);
    emit_speed(group, out);
    emit_open(out, "errors", '{');
    for (int i = MOVE_EMPTY_OUTPUT; i < LENGTH(group->errors); i++)
        emit_long(out, move_error_name(i), group->errors[i]);
    emit_close(out, '}');
    emit_examples(group->worst, "worst_blunders", out);
    emit_examples(group->refused, "first_refused", out);
}

static void release(void *state)
{
    struct group *group = state;
    for (int i = 0; i < EXAMPLES; i++) {
        str_free(&group->worst[i].json);
        str_free(&group->refused[i].json);
    }
    free(group->outcomes);
}

static const char *const identity[] = {"player",     "player_id", "prompt_id",         "selection",
                                       "teacher_id", "judge_id",  "checkpoint_run_id", "checkpoint_step",
                                       NULL};

const struct record_kind moves_kind = {
    .name = "moves",
    .identity = identity,
    .claims = claims,
    .size = sizeof(struct group),
    .add = add,
    .emit = emit,
    .release = release,
    .show = show_moves,
    .show_appendix = show_examples,
};
