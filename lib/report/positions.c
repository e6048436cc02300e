/* A data set: positions, perhaps labelled, perhaps tokenized. */
#include <math.h>

#include "base/memory.h"
#include "report/record_kind.h"
#include "report/slice.h"
#include "stats/estimate.h"

static const double TEMPERATURE_CP = 100; /* of the teacher's policy: the multi-PV objective's default */

struct data_set {
    struct slice_key *places;
    size_t count, capacity;
    struct slice_counts census;
    struct cluster_sums candidates, top1_probability, entropy;
    int longest_answer;
    bool has_splits;
};

static bool claims(const struct record *record)
{
    return record_get(record, "fen").doc;
}

static void observe_teacher(struct data_set *data, const struct scored_moves *teacher)
{
    double sum = 0, weighted = 0;
    for (int i = 0; i < teacher->count; i++) {
        double logit = (teacher->moves[i].score_cp - teacher->moves[0].score_cp) / TEMPERATURE_CP;
        sum += exp(logit);
        weighted += exp(logit) * logit;
    }
    cluster_sums_add(&data->candidates, teacher->count);
    cluster_sums_add(&data->top1_probability, 1 / sum);
    cluster_sums_add(&data->entropy, log(sum) - weighted / sum);
}

static bool add(void *state, struct record *record, const struct report_settings *settings)
{
    (void)settings;
    struct data_set *data = state;
    struct position position;
    struct slice_key place;
    if (!slice_key_read(record, &position, &place))
        return false;
    RESERVE(data->places, data->capacity, data->count + 1);
    data->places[data->count++] = place;
    data->census.positions[place.phase][place.split]++;
    data->has_splits |= json_present(record_get(record, "split"));
    if (position.teacher.count)
        observe_teacher(data, &position.teacher);
    for (struct json answer = json_first(record_get(record, "answers")); answer.doc;
         answer = json_next(answer))
        data->longest_answer = MAX(data->longest_answer, json_count(json_get(answer, "ids")));
    return true;
}

/* The places are sorted by game. */
static void emit_slice(const void *state, struct slice slice, struct str *out)
{
    const struct data_set *data = state;
    const struct slice_key *previous = NULL;
    long games = 0;
    for (const struct slice_key *place = data->places; place < data->places + data->count; place++)
        if (in_slice(*place, slice)) {
            games += !previous || previous->game != place->game;
            previous = place;
        }
    emit_long(out, "positions", slice_count(&data->census, slice));
    emit_long(out, "games", games);
    for (int phase = 0; slice.phase < 0 && phase < PHASE_COUNT; phase++)
        emit_long(out, phase_name(phase), slice_count(&data->census, (struct slice){phase, slice.split}));
}

static void emit(void *state, struct str *out)
{
    struct data_set *data = state;
    qsort(data->places, data->count, sizeof *data->places, by_game);
    emit_bool(out, "has_splits", data->has_splits);
    emit_slices(&data->census, emit_slice, data, out);
    emit_long(out, "labelled_positions", (long)data->candidates.count);
    emit_double(out, "candidates_per_position", cluster_sums_average(&data->candidates));
    emit_double(out, "teacher_top1_probability", cluster_sums_average(&data->top1_probability));
    emit_double(out, "teacher_entropy", cluster_sums_average(&data->entropy));
    emit_double(out, "longest_candidate_tokens", data->longest_answer ? (double)data->longest_answer : NAN);
}

static void release(void *state)
{
    free(((struct data_set *)state)->places);
}

static const char *const identity[] = {"teacher_id", NULL};

const struct record_kind positions_kind = {
    .name = "positions",
    .identity = identity,
    .claims = claims,
    .size = sizeof(struct data_set),
    .add = add,
    .emit = emit,
    .release = release,
    .show = show_positions,
};
