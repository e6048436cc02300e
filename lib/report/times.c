/* The kind `times`: records of move-times, each a human move with the time that it took.
 * A move is identified by its time control, game_id, ply, player and clock. A move that appears in several
 * records counts once and gets the measures of all of them, so a file of all moves can be read together
 * with a measured sample. */
#include "report/times.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "pgn/pgn_filter.h"

enum { MAX_SERIES = 32 };

const struct predictor_def predictors[PREDICTOR_COUNT] = {
    {"clock", "own clock", .published = NAN},
    {"opponent_clock", "opponent's clock", .published = NAN},
    {"ply", "ply", .published = NAN},
    {"legal_moves", "legal moves", .published = 0.20},
    {"pieces", "non-pawn pieces", .published = NAN},
    {"material", "own material", .published = 0.04},
    {"voc", "value of computation", 0.10, {"voc_id"}, 0, 1},
    {"move_quality", "move quality", NAN, {"voc_id"}, -1, 0},
    {"top_two_gap", "top-two gap", -0.06, {"voc_id"}, -1, 1},
    {"oracle_stop", "oracle's stop step", 0.09, {"search_id", "cost_model", "budget"}, 0, 1e9},
};

/* A model's answer to such a record also has `move`, and the kind `moves` accepts it first. */
static bool accepts(const struct record *record)
{
    return record_get(record, "seconds").doc && record_get(record, "clock").doc &&
           record_get(record, "fen").doc;
}

static bool read_clocks(struct record *record, struct timed_move *move)
{
    char text[64] = "";
    bool is_text = json_chars(record_get(record, "time_control"), text, sizeof text);
    struct time_control control = time_control_of(text);
    if (!is_text || !is_clock(control) || !isfinite(control.base + control.increment))
        return fail(&record->bad, "time_control is not a clock such as \"600+5\"");
    move->base = control.base;
    move->increment = control.increment;
    if (!field_nonnegative(record, "seconds", &move->seconds) ||
        !field_nonnegative(record, "clock", &move->clock) ||
        !field_nonnegative(record, "opponent_clock", &move->opponent_clock))
        return false;
    return !isnan(move->seconds + move->clock) || fail(&record->bad, "seconds and clock may not be null");
}

static bool read_move(struct record *record, struct timed_move *move)
{
    struct board board;
    if (!json_present(record_get(record, "game_id")))
        return fail(&record->bad, "no game_id");
    if (!position_read_board(record, &board) || !position_read_ply(record, &board, &move->ply) ||
        !position_group(record, &board, &move->game) || !read_clocks(record, move))
        return false;

    struct json player = record_get(record, "player");
    struct str name = {0};
    emit_canonical(&name, NULL, player);
    /* A player with no name counts as a new player in each game. */
    move->player = json_present(player) ? hash_string(0, name.data) : hash_mix(move->game, move->ply % 2);
    str_free(&name);

    struct move_list legal;
    legal_moves(&board, &legal);
    move->legal_moves = legal.count;
    move->pieces = __builtin_popcountll(occupied_squares(&board) & ~board.pieces[PAWN] & ~board.pieces[KING]);
    move->material = material(&board, board.turn);
    return true;
}

static bool read_measure(struct record *record, const struct predictor_def *measure, double *value)
{
    if (!field_number(record, measure->key, value))
        return false;
    return !(*value < measure->min || *value > measure->max) ||
           fail(&record->bad, "%s is not from %g to %g", measure->key, measure->min, measure->max);
}

/* Finds or creates the series for a measure and the record's fingerprints. Returns NULL if there would be
 * more than MAX_SERIES. */
static struct predictor_values *series_of(struct times *times, enum predictor predictor,
                                          const struct record *record)
{
    struct str id = {0};
    str_clear(&id);
    for (const char *const *field = predictors[predictor].ids; *field; field++)
        if (json_present(record_get(record, *field)))
            emit_canonical(&id, *field, record_get(record, *field));
    size_t i = 0;
    while (i < times->series_count &&
           (times->series[i].predictor != predictor || strcmp(times->series[i].id, id.data) != 0))
        i++;
    if (i == times->series_count && i < MAX_SERIES) {
        RESERVE(times->series, times->series_capacity, i + 1);
        times->series[times->series_count++] = (struct predictor_values){predictor, .id = xstrdup(id.data)};
    }
    str_free(&id);
    return i < MAX_SERIES ? &times->series[i] : NULL;
}

static bool add(void *state, struct record *record, const struct report_settings *settings)
{
    (void)settings;
    struct times *times = state;
    struct timed_move move = {.input_index = times->count};
    double values[PREDICTOR_COUNT];
    if (!read_move(record, &move))
        return false;
    for (int p = VOC; p < PREDICTOR_COUNT; p++)
        if (!read_measure(record, &predictors[p], &values[p]))
            return false;
    /* Create every series first, so that a failure adds no value. An empty series is not shown. */
    for (int p = VOC; p < PREDICTOR_COUNT; p++)
        if (!isnan(values[p]) && !series_of(times, p, record))
            return fail(&record->bad, "more than %d combinations of a measure and its fingerprints",
                        MAX_SERIES);

    for (int p = VOC; p < PREDICTOR_COUNT; p++) {
        if (isnan(values[p]))
            continue;
        struct predictor_values *series = series_of(times, p, record);
        RESERVE(series->measurements, series->capacity, series->count + 1);
        series->measurements[series->count++] = (struct measurement){move.input_index, values[p]};
    }
    RESERVE(times->moves, times->capacity, times->count + 1);
    times->moves[times->count++] = move;
    return true;
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int by_move(const struct timed_move *a, const struct timed_move *b)
{
    if (!same_control(a, b))
        return a->base != b->base ? ORDER(a->base, b->base) : ORDER(a->increment, b->increment);
    if (a->game != b->game || a->ply != b->ply)
        return a->game != b->game ? ORDER(a->game, b->game) : ORDER(a->ply, b->ply);
    /* Two games with the same moves have the same id, so the player and the clock must match too. */
    return a->player != b->player ? ORDER(a->player, b->player) : ORDER(a->clock, b->clock);
}

static int by_move_then_input(const void *left, const void *right)
{
    const struct timed_move *a = left, *b = right;
    int order = by_move(a, b);
    return order ? order : ORDER(a->input_index, b->input_index);
}

/* Sorts the moves, removes duplicates, and fills each series' `values` in the new order. If several records
 * give a measure for one move, the earliest is used. */
static void sort_and_merge(struct times *times)
{
    size_t *sorted_index = xcalloc(times->count, sizeof *sorted_index), kept = 0; /* by input index */
    qsort(times->moves, times->count, sizeof *times->moves, by_move_then_input);
    for (size_t i = 0; i < times->count; i++) {
        if (!kept || by_move(&times->moves[kept - 1], &times->moves[i]))
            times->moves[kept++] = times->moves[i];
        sorted_index[times->moves[i].input_index] = kept - 1;
    }
    times->count = kept;
    for (struct predictor_values *series = times->series; series < times->series + times->series_count;
         series++) {
        series->values = xcalloc(kept, sizeof *series->values);
        for (size_t i = 0; i < kept; i++)
            series->values[i] = NAN;
        for (size_t i = series->count; i-- > 0;)
            series->values[sorted_index[series->measurements[i].input_index]] = series->measurements[i].value;
    }
    free(sorted_index);
}

static void emit(void *state, struct str *out)
{
    struct times *times = state;
    size_t records = times->count, first_pooled = 0;
    sort_and_merge(times);
    times_emit_counts(times, 0, times->count, out);
    emit_long(out, "repeated_moves", (long)(records - times->count));

    emit_open(out, "by_time_control", '[');
    for (size_t first = 0, end = 0; first < times->count; first = end) {
        const struct timed_move *move = &times->moves[first];
        while (end < times->count && same_control(move, &times->moves[end]))
            end++;
        char name[64];
        snprintf(name, sizeof name, "%.9g+%.9g", move->base, move->increment);
        emit_open(out, NULL, '{');
        emit_string(out, "time_control", name);
        times_emit_figures(times, first, end, false, out);
        emit_close(out, '}');
        first_pooled = move->base < POOLED_BASE ? end : first_pooled;
    }
    emit_close(out, ']');

    if (first_pooled == times->count) {
        emit_null(out, "pooled");
        return;
    }
    emit_open(out, "pooled", '{');
    times_emit_figures(times, first_pooled, times->count, true, out);
    emit_close(out, '}');
}

static void release(void *state)
{
    struct times *times = state;
    for (size_t i = 0; i < times->series_count; i++) {
        free(times->series[i].id);
        free(times->series[i].measurements);
        free(times->series[i].values);
    }
    free(times->series);
    free(times->moves);
}

/* All moves form one group: `player` names a person here, and fingerprints separate only the series. */
static const char *const identity[] = {NULL};

const struct record_kind times_kind = {
    .name = "times",
    .identity = identity,
    .accepts = accepts,
    .size = sizeof(struct times),
    .add = add,
    .emit = emit,
    .release = release,
    .show = show_times,
};
