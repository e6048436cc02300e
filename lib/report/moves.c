/* The records of gen-move and score-sf: how well a player answers frozen positions. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "player/extract.h"
#include "report/kind.h"
#include "report/stats.h"

enum { EXAMPLES = 4, CLIP_CP = 1000, BLUNDER_CP = 100 };

enum metric {
    PARSED,
    LEGAL,
    TOP1,
    TOPK,
    TARGET,
    EXACT,
    BLUNDER_100,
    BLUNDER_300,
    BLUNDER_500,
    RATES,
    CLIPPED_REGRET = RATES,
    REGRET,
    LATENCY,
    METRICS
};

static const char *const metric_names[] = {
    "parse_rate",           "legal_move_rate",          "top1_agreement_rate",      "topk_agreement_rate",
    "target_move_accuracy", "exact_response_accuracy",  "blunder_100_rate",         "blunder_300_rate",
    "blunder_500_rate",     "clipped_centipawn_regret", "average_centipawn_regret", "latency_mean_ms"};

/* All that is kept of a record. A number is NAN where the record lacks it. */
struct outcome {
    struct place place;
    double latency_ms;
    float regret, clipped_regret;
    uint8_t legal_moves, teacher_moves;
    bool parsed : 1, legal : 1, top1 : 1, topk : 1, has_target : 1, on_target : 1, generated : 1, exact : 1;
};

struct example {
    double regret;
    struct str json;
};

struct group {
    struct outcome *outcomes;
    size_t count, capacity;
    struct census census;
    uint64_t positions_hash; /* a sum, so that order does not count */
    bool constrained;
    long errors[MOVE_ILLEGAL + 1];
    struct tally prompt_tokens, output_tokens;
    struct example worst[EXAMPLES], refused[EXAMPLES];
};

static bool claims(const struct record *record)
{
    return record_get(record, "move").doc || record_get(record, "legal").doc;
}

/* The answer as trained: the move, at most a space before it, and then the end of the text. */
static bool is_exactly(struct json raw_output, struct move move)
{
    char answer[sizeof(struct move_text) + 1];
    snprintf(answer, sizeof answer, " %s", uci_of(move).text);
    return json_equals(raw_output, answer) || json_equals(raw_output, answer + 1);
}

/* Leaves the null move if the answer did not parse. `legal` is not trusted, but it must agree. */
static bool read_move(struct record *record, const struct board *board, struct move *move, struct outcome *o)
{
    if (!position_read_answer(record, move))
        return false;
    struct json legal = record_get(record, "legal");
    o->parsed = json_present(record_get(record, "move"));
    o->legal = o->parsed && is_legal(board, *move);
    return !json_present(legal) || (json_type(legal) == JSON_BOOL && json_is_true(legal) == o->legal) ||
           fail(&record->bad, "legal should be %s for this move and fen", o->legal ? "true" : "false");
}

static bool judge_move(struct record *record, const struct position *position, enum target source,
                       struct outcome *o)
{
    struct move move;
    if (!read_move(record, &position->board, &move, o))
        return false;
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

static bool read_regret(struct record *record, struct outcome *o)
{
    double regret, best, played;
    if (!field_number(record, "regret_cp", &regret) || !field_number(record, "best_score_cp", &best) ||
        !field_number(record, "move_score_cp", &played))
        return false;
    o->regret = o->legal ? loss_or_zero(regret) : NAN;
    o->clipped_regret = isnan(o->regret) ? NAN : loss_or_zero(clip(best) - clip(played));
    return true;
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
    struct outcome o = {0};
    double prompt_tokens, output_tokens;
    if (!place_read(record, &position, &o.place) || !judge_move(record, &position, settings->target, &o) ||
        !read_regret(record, &o) || !field_amount(record, "latency_ms", &o.latency_ms) ||
        !field_amount(record, "prompt_tokens", &prompt_tokens) ||
        !field_amount(record, "output_tokens", &output_tokens))
        return false;

    if (!group->count)
        group->constrained = json_equals(record_get(record, "selection"), "legal-rerank");
    RESERVE(group->outcomes, group->capacity, group->count + 1);
    group->outcomes[group->count++] = o;
    group->census.positions[o.place.phase][o.place.split]++;
    group->positions_hash += hash_mix(board_key(&position.board), o.place.split);
    tally_add(&group->prompt_tokens, prompt_tokens);
    tally_add(&group->output_tokens, output_tokens);
    if (o.regret >= BLUNDER_CP)
        offer(group->worst, o.regret, record, &position);
    if (!o.legal) {
        bool empty = json_equals(record_get(record, "error"), move_error_name(MOVE_EMPTY_OUTPUT));
        group->errors[o.parsed ? MOVE_ILLEGAL : empty ? MOVE_EMPTY_OUTPUT : MOVE_INVALID_UCI]++;
        offer(group->refused, 0, record, &position);
    }
    return true;
}

struct figures {
    struct tally positions;
    struct tally player[METRICS], random[EXACT + 1]; /* a random mover's expected values */
};

static void observe(struct figures *f, const struct outcome *o, bool constrained)
{
    double chance = 1.0 / o->legal_moves;
    tally_add(&f->positions, 1);
    tally_add(&f->random[PARSED], 1);
    tally_add(&f->random[LEGAL], 1);
    if (!constrained) {
        tally_add(&f->player[PARSED], o->parsed);
        tally_add(&f->player[LEGAL], o->legal);
    }
    if (o->teacher_moves) {
        tally_add(&f->player[TOP1], o->top1);
        tally_add(&f->player[TOPK], o->topk);
        tally_add(&f->random[TOP1], chance);
        tally_add(&f->random[TOPK], chance * o->teacher_moves);
    }
    if (o->has_target) {
        tally_add(&f->player[TARGET], o->on_target);
        tally_add(&f->random[TARGET], chance);
        tally_add(&f->random[EXACT], chance);
    }
    if (o->generated && !constrained)
        tally_add(&f->player[EXACT], o->exact);
    if (!isnan(o->regret)) {
        tally_add(&f->player[BLUNDER_100], o->regret >= 100);
        tally_add(&f->player[BLUNDER_300], o->regret >= 300);
        tally_add(&f->player[BLUNDER_500], o->regret >= 500);
    }
    tally_add(&f->player[REGRET], o->regret);
    tally_add(&f->player[CLIPPED_REGRET], o->clipped_regret);
    tally_add(&f->player[LATENCY], o->latency_ms);
}

/* The outcomes are sorted by game. */
static struct figures figures_of(const struct group *group, struct slice slice)
{
    struct figures f = {0};
    for (const struct outcome *o = group->outcomes, *end = o + group->count; o < end; o++) {
        if (in_slice(o->place, slice))
            observe(&f, o, group->constrained);
        if (f.positions.size == 0 || (o + 1 < end && o[1].place.game == o->place.game))
            continue;
        tally_end_cluster(&f.positions);
        for (int m = 0; m < METRICS; m++)
            tally_end_cluster(&f.player[m]);
    }
    return f;
}

/* Fills `values` with the slice's regrets or latencies, in order, and counts them. */
static size_t sorted_values(const struct group *group, struct slice slice, enum metric metric, double *values)
{
    size_t count = 0;
    for (const struct outcome *o = group->outcomes; o < group->outcomes + group->count; o++) {
        double value = metric == REGRET ? o->regret : o->latency_ms;
        if (in_slice(o->place, slice) && !isnan(value))
            values[count++] = value;
    }
    sort_doubles(values, count);
    return count;
}

static void emit_quantiles(const struct group *group, struct slice slice, struct str *out)
{
    double *values = xcalloc(group->count, sizeof *values);
    size_t count = sorted_values(group, slice, REGRET, values);
    emit_double(out, "median_centipawn_regret", quantile(values, count, 0.5));
    count = sorted_values(group, slice, LATENCY, values);
    emit_double(out, "latency_p50_ms", quantile(values, count, 0.5));
    emit_double(out, "latency_p95_ms", quantile(values, count, 0.95));
    free(values);
}

static void emit_slice(const void *group, struct slice slice, struct str *out)
{
    struct figures f = figures_of(group, slice);
    emit_long(out, "positions", (long)f.positions.count);
    emit_long(out, "games", (long)f.positions.clusters);
    emit_long(out, "labelled_positions", (long)f.player[TOP1].count);
    emit_long(out, "scored_moves", (long)f.player[REGRET].count);
    for (int m = 0; m < METRICS; m++)
        emit_double(out, metric_names[m], tally_average(&f.player[m]));
    emit_quantiles(group, slice, out);

    emit_open(out, "intervals", '{');
    for (int m = 0; m <= CLIPPED_REGRET; m++)
        emit_interval(out, metric_names[m], m < RATES ? tally_rate(&f.player[m]) : tally_mean(&f.player[m]));
    emit_close(out, '}');
    emit_open(out, "random_mover", '{');
    for (int m = 0; m < LENGTH(f.random); m++)
        emit_double(out, metric_names[m], tally_average(&f.random[m]));
    emit_close(out, '}');
}

static void emit_speed(const struct group *group, struct str *out)
{
    struct tally latency = {0};
    for (size_t i = 0; i < group->count; i++)
        tally_add(&latency, group->outcomes[i].latency_ms);
    double rate = 1000 / tally_average(&latency);
    double prompt = tally_average(&group->prompt_tokens), output = tally_average(&group->output_tokens);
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
    emit_bool(out, "constrained", group->constrained);
    size_t train = census_count(&group->census, (struct slice){-1, SPLIT_TRAIN});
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

static const char *const identity[] = {"player",     "player_id", "prompt_id", "selection",
                                       "teacher_id", "judge_id",  NULL};

const struct kind moves_kind = {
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
