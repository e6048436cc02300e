/* The kind `training`: the records that a trainer such as lora-train writes, one for each step. */
#include <math.h>

#include "base/memory.h"
#include "report/checkpoint_curve.h"

enum { CURVE_POINTS = 200 };

/* The numeric fields of a step's record, in the order of field_names. */
enum field {
    STEP,
    STEPS,
    EPOCH,
    LOSS,
    VALIDATION,
    INITIAL_VALIDATION,
    POSITIONS,
    TOKENS,
    SUPERVISED,
    SECONDS,
    MEMORY,
    FIELDS
};

static const char *const field_names[] = {"step",      "steps",           "epoch",
                                          "loss",      "validation_loss", "initial_validation_loss",
                                          "positions", "tokens",          "supervised_tokens",
                                          "seconds",   "memory_bytes"};

struct step {
    double values[FIELDS]; /* NAN where the record has none */
    size_t input_index;
};

struct run {
    struct step *steps;
    size_t count, capacity;
    bool naive; /* trained with --packing naive */
};

static bool accepts(const struct record *record)
{
    return record_get(record, "step").doc && record_get(record, "loss").doc;
}

static bool add(void *state, struct record *record, const struct report_settings *settings)
{
    (void)settings;
    struct run *run = state;
    struct step step = {.input_index = run->count};
    for (int i = 0; i < FIELDS; i++)
        if (!field_nonnegative(record, field_names[i], &step.values[i]))
            return false;
    long number;
    if (!json_long(record_get(record, "step"), &number) || number < 0)
        return fail(&record->bad, "step is not a whole number of 0 or more");
    run->naive = json_equals(record_get(record, "packing"), "naive");
    RESERVE(run->steps, run->capacity, run->count + 1);
    run->steps[run->count++] = step;
    return true;
}

static int by_step(const void *left, const void *right)
{
    const struct step *a = left, *b = right;
    return (a->values[STEP] == b->values[STEP] ? a->input_index > b->input_index
                                               : a->values[STEP] > b->values[STEP])
               ? 1
               : -1;
}

/* Sorts the steps and keeps the last record of each, because a resumed run repeats the steps since its
 * checkpoint. */
static void sort_steps(struct run *run)
{
    qsort(run->steps, run->count, sizeof *run->steps, by_step);
    size_t kept = 0;
    for (size_t i = 0; i < run->count; i++)
        if (i + 1 == run->count || run->steps[i + 1].values[STEP] != run->steps[i].values[STEP])
            run->steps[kept++] = run->steps[i];
    run->count = kept;
}

static double total(const struct run *run, enum field field)
{
    double sum = 0;
    for (size_t i = 0; i < run->count; i++)
        sum += run->steps[i].values[field];
    return sum;
}

static double maximum(const struct run *run, enum field field)
{
    double value = NAN;
    for (size_t i = 0; i < run->count; i++)
        value = fmax(value, run->steps[i].values[field]);
    return value;
}

/* Emits an integer, or null for NAN or a value too large to be exact. */
static void emit_count(struct str *out, const char *key, double count)
{
    if (fabs(count) <= 0x1p53)
        emit_long(out, key, (long)count);
    else
        emit_null(out, key);
}

static void emit_point(struct str *out, double step, double loss)
{
    emit_open(out, NULL, '[');
    emit_double(out, NULL, step);
    emit_double(out, NULL, loss);
    emit_close(out, ']');
}

/* Emits at most CURVE_POINTS points. In a longer run, each point is the mean over a window of steps. */
static void emit_loss_curve(const struct run *run, struct str *out)
{
    size_t width = CEIL_DIV(run->count, CURVE_POINTS);
    emit_long(out, "loss_curve_window", (long)width);
    emit_open(out, "loss_curve", '[');
    for (size_t first = 0; first < run->count; first += width) {
        struct run window = {.steps = run->steps + first, .count = MIN(width, run->count - first)};
        emit_point(out, total(&window, STEP) / (double)window.count,
                   total(&window, LOSS) / (double)window.count);
    }
    emit_close(out, ']');
}

static void emit_validation(const struct run *run, struct str *out)
{
    double initial = maximum(run, INITIAL_VALIDATION), last = NAN, last_step = NAN;
    double best = initial, best_step = isnan(initial) ? NAN : 0;
    emit_open(out, "validation_curve", '[');
    if (!isnan(initial))
        emit_point(out, 0, initial);
    for (const struct step *step = run->steps; step < run->steps + run->count; step++) {
        if (isnan(step->values[VALIDATION]))
            continue;
        last = step->values[VALIDATION], last_step = step->values[STEP];
        if (isnan(best) || last < best)
            best = last, best_step = last_step;
        emit_point(out, last_step, last);
    }
    emit_close(out, ']');
    emit_double(out, "initial_validation_loss", initial);
    emit_double(out, "validation_loss", last);
    emit_count(out, "validation_step", last_step);
    emit_double(out, "best_validation_loss", best);
    emit_count(out, "best_validation_step", best_step);
}

static void emit_throughput(const struct run *run, struct str *out)
{
    double seconds = total(run, SECONDS);
    for (int field = POSITIONS; field <= SUPERVISED; field++) {
        char *rate = xformat("%s_per_second", field_names[field]);
        emit_count(out, field_names[field], total(run, field));
        emit_double(out, rate, total(run, field) / seconds);
        free(rate);
    }
    emit_double(out, "positions_per_hour", 3600 * total(run, POSITIONS) / seconds);
    emit_double(out, "seconds", seconds);
    emit_count(out, "most_supervised_tokens", maximum(run, SUPERVISED));
    emit_count(out, "peak_memory_bytes", maximum(run, MEMORY));
}

static void emit(void *state, struct str *out)
{
    struct run *run = state;
    sort_steps(run);
    const double *last = run->steps[run->count - 1].values;
    emit_bool(out, "attention_crosses_examples", run->naive);
    emit_count(out, "step", last[STEP]);
    emit_count(out, "steps", last[STEPS]);
    emit_long(out, "steps_recorded", (long)run->count);
    emit_bool(out, "finished", last[STEP] == last[STEPS]);
    emit_double(out, "epoch", last[EPOCH]);
    emit_double(out, "initial_loss", run->steps->values[LOSS]);
    emit_double(out, "loss", last[LOSS]);
    emit_throughput(run, out);
    emit_validation(run, out);
    emit_loss_curve(run, out);
}

/* The positions and seconds of steps 1 to `step`; NAN if any of those steps is missing. The run's steps must
 * be sorted and distinct. */
static struct training_cost cost_of(const void *state, double step)
{
    struct run part = *(const struct run *)state;
    while (part.count && part.steps->values[STEP] == 0)
        part.steps++, part.count--;
    if (step > (double)part.count || (step > 0 && part.steps[(size_t)ceil(step) - 1].values[STEP] != step))
        return (struct training_cost){NAN, NAN};
    part.count = (size_t)step;
    return (struct training_cost){total(&part, POSITIONS), total(&part, SECONDS)};
}

static void emit_related(const void *run, struct json summary, struct other_group *all, int count,
                         struct str *out)
{
    checkpoint_curves_emit(json_get(summary, "run_id"), run, cost_of, all, count, out);
}

static void release(void *state)
{
    free(((struct run *)state)->steps);
}

static const char *const identity[] = {"run_id", "objective", "packing", NULL};

const struct record_kind training_kind = {
    .name = "training",
    .identity = identity,
    .accepts = accepts,
    .size = sizeof(struct run),
    .add = add,
    .emit = emit,
    .release = release,
    .emit_related = emit_related,
    .related_key = "chess_curves",
    .show = show_training,
};
