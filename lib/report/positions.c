/* The kind `positions`: a data set, whose positions may also be labelled and tokenized. The summary counts
 * positions and games by phase and split, and describes the teacher's labels. */
#include <math.h>

#include "base/memory.h"
#include "report/record_kind.h"
#include "report/slice.h"
#include "stats/estimate.h"

/* The softmax temperature of the teacher's policy, in centipawns: the multi-PV objective's default. */
static const double TEMPERATURE_CP = 100;

struct data_set {
    struct slice_key *keys;
    size_t count, capacity;
    struct slice_counts counts;
    struct cluster_sums candidates, top1_probability, entropy;
    int longest_answer; /* in tokens */
    bool has_splits;
};

static bool accepts(const struct record *record)
{
    return record_get(record, "fen").doc;
}

/* Adds the top-1 probability and the entropy of softmax(score / temperature). The best move's logit is 0, so
 * its probability is 1 / sum. */
static void add_teacher_policy(struct data_set *data, const struct scored_moves *teacher)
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
    struct slice_key key;
    if (!slice_key_read(record, &position, &key))
        return false;
    RESERVE(data->keys, data->capacity, data->count + 1);
    data->keys[data->count++] = key;
    data->counts.positions[key.phase][key.split]++;
    data->has_splits |= json_present(record_get(record, "split"));
    if (position.teacher.count)
        add_teacher_policy(data, &position.teacher);
    for (struct json answer = json_first(record_get(record, "answers")); answer.doc;
         answer = json_next(answer))
        data->longest_answer = MAX(data->longest_answer, json_count(json_get(answer, "ids")));
    return true;
}

/* The keys must be sorted by game. */
static void emit_slice(const void *state, struct slice slice, struct str *out)
{
    const struct data_set *data = state;
    const struct slice_key *previous = NULL;
    long games = 0;
    for (const struct slice_key *key = data->keys; key < data->keys + data->count; key++)
        if (in_slice(*key, slice)) {
            games += !previous || previous->game != key->game;
            previous = key;
        }
    emit_long(out, "positions", slice_count(&data->counts, slice));
    emit_long(out, "games", games);
    for (int phase = 0; slice.phase < 0 && phase < PHASE_COUNT; phase++)
        emit_long(out, phase_name(phase), slice_count(&data->counts, (struct slice){phase, slice.split}));
}

static void emit(void *state, struct str *out)
{
    struct data_set *data = state;
    qsort(data->keys, data->count, sizeof *data->keys, by_game);
    emit_bool(out, "has_splits", data->has_splits);
    emit_slices(&data->counts, emit_slice, data, out);
    emit_long(out, "labelled_positions", (long)data->candidates.count);
    emit_double(out, "candidates_per_position", cluster_sums_average(&data->candidates));
    emit_double(out, "teacher_top1_probability", cluster_sums_average(&data->top1_probability));
    emit_double(out, "teacher_entropy", cluster_sums_average(&data->entropy));
    emit_double(out, "longest_candidate_tokens", data->longest_answer ? (double)data->longest_answer : NAN);
}

static void release(void *state)
{
    free(((struct data_set *)state)->keys);
}

static const char *const identity[] = {"teacher_id", NULL};

const struct record_kind positions_kind = {
    .name = "positions",
    .identity = identity,
    .accepts = accepts,
    .size = sizeof(struct data_set),
    .add = add,
    .emit = emit,
    .release = release,
    .show = show_positions,
};
