#include "compare/compare.h"

#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "compare/compare_kind.h"

#define MISS 0.05

static const struct compare_kind *const trials[] = {&compare_games, &compare_puzzles, &compare_moves};

struct run {
    const char *file;
    struct str identity; /* an object: the kind's fields, as the first record has them */
    struct json_doc doc;
    struct compared_item *samples;
    size_t count, capacity;
};

struct comparison {
    struct report_settings settings;
    long comparisons;
    const struct compare_kind *trial;
    struct run runs[2];
    long train_left_out;
    struct str identity; /* scratch */
};

struct comparison *compare_new(const char *a, const char *b, struct report_settings settings,
                               long comparisons)
{
    struct comparison *c = xcalloc(1, sizeof *c);
    *c = (struct comparison){settings, comparisons, .runs = {{.file = a}, {.file = b}}};
    return c;
}

void compare_free(struct comparison *c)
{
    for (struct run *run = c->runs; run < c->runs + 2; run++) {
        for (size_t i = 0; i < run->count; i++)
            free(run->samples[i].key);
        free(run->samples);
        str_free(&run->identity);
        json_free(&run->doc);
    }
    str_free(&c->identity);
    free(c);
}

/* Fails with the first of the fields in which two identities differ. */
static bool agree(const char *const *fields, struct json a, struct json b, struct error *err)
{
    for (; *fields; fields++) {
        int a_length, b_length;
        const char *a_text = json_source(json_get(a, *fields), &a_length);
        const char *b_text = json_source(json_get(b, *fields), &b_length);
        if (a_length != b_length || memcmp(a_text, b_text, a_length) != 0)
            return fail(err, "%s is %.*s, then %.*s", *fields, MIN(a_length, 200), a_text, MIN(b_length, 200),
                        b_text);
    }
    return true;
}

static bool join_run(struct comparison *c, struct run *run, const struct record *record, struct error *err)
{
    const struct str *identity = &c->identity;
    if (!run->count) {
        str_puts(&run->identity, identity->data);
        return json_parse(&run->doc, run->identity.data, run->identity.length, err);
    }
    if (!strcmp(identity->data, run->identity.data))
        return true;
    struct json_doc doc = {0};
    if (json_parse(&doc, identity->data, identity->length, err))
        agree(c->trial->kind->identity, json_root(&run->doc), json_root(&doc), err);
    json_free(&doc);
    return fail_in(err, "%s:%ld: several players or runs in one file", record->file, record->line_number);
}

bool compare_add(struct comparison *c, int index, struct record *record, struct error *err)
{
    const struct record_kind *kind = report_kind_of(record);
    const struct compare_kind *trial = NULL;
    for (int i = 0; i < LENGTH(trials); i++)
        if (trials[i]->kind == kind)
            trial = trials[i];
    if (!trial)
        return fail(&record->bad, "not a move or a game; gen-move, puzzle-solve and elo-play write those");
    if (c->trial && c->trial != trial)
        return fail(err, "%s:%ld: mixed kinds: %s, then %s", record->file, record->line_number,
                    c->trial->kind->name, kind->name);

    struct compared_item sample = {.line = record->line_number};
    if (!report_identify(kind, record, &c->identity) || !trial->read(record, &c->settings, &sample))
        return false;
    enum split split;
    if (!record_split(record, &split)) {
        free(sample.key);
        return false;
    }
    sample.is_held_out = split != SPLIT_TRAIN;
    emit_close(&c->identity, '}');
    c->trial = trial;
    struct run *run = &c->runs[index];
    bool ok = join_run(c, run, record, err);
    RESERVE(run->samples, run->capacity, run->count + 1);
    run->samples[run->count++] = sample;
    return ok;
}

static int by_key(const void *left, const void *right)
{
    const struct compared_item *a = left, *b = right;
    int order = strcmp(a->key, b->key);
    return order ? order : (a->line > b->line) - (a->line < b->line);
}

static int by_name(const void *left, const void *right)
{
    const struct compared_item *a = left, *b = right;
    return (a->name == b->name ? a->line > b->line : a->name > b->name) ? 1 : -1;
}

static bool put_in_order(struct run *run, struct error *err)
{
    if (!run->count)
        return fail(err, "%s has no records", run->file);
    qsort(run->samples, run->count, sizeof *run->samples, by_name);
    for (const struct compared_item *s = run->samples + 1; s < run->samples + run->count; s++)
        if (s->name && s->name == s[-1].name)
            return fail(err, "%s:%ld: a duplicate: %s has the id of line %ld", run->file, s->line, s->key,
                        s[-1].line);
    qsort(run->samples, run->count, sizeof *run->samples, by_key);
    for (const struct compared_item *s = run->samples + 1; s < run->samples + run->count; s++)
        if (!s->may_repeat && !strcmp(s->key, s[-1].key))
            return fail(err, "%s:%ld: a duplicate: %s is on line %ld too", run->file, s->line, s->key,
                        s[-1].line);
    return true;
}

static bool have_same_keys(const struct comparison *c, struct error *err)
{
    const struct run *runs = c->runs;
    const struct compared_item *example = NULL;
    const char *holder = NULL;
    size_t at[2] = {0}, alone[2] = {0};
    while (at[0] < runs[0].count || at[1] < runs[1].count) {
        int order = at[0] == runs[0].count   ? 1
                    : at[1] == runs[1].count ? -1
                                             : strcmp(runs[0].samples[at[0]].key, runs[1].samples[at[1]].key);
        int side = order > 0;
        if (order && !example)
            example = &runs[side].samples[at[side]], holder = runs[side].file;
        alone[side] += order != 0;
        at[0] += order <= 0;
        at[1] += order >= 0;
    }
    return !example ||
           fail(err, "other %s: %zu only in %s and %zu only in %s, such as %s (%s:%ld)", c->trial->things,
                alone[0], runs[0].file, alone[1], runs[1].file, example->key, holder, example->line);
}

/* A model may have memorised the train split, so it is left out wherever there are held-out records too. */
static void keep_held_out(struct comparison *c)
{
    struct run *a = &c->runs[0], *b = &c->runs[1];
    size_t kept = 0;
    for (size_t i = 0; i < a->count; i++)
        if (a->samples[i].is_held_out && b->samples[i].is_held_out) {
            for (struct run *run = a; run <= b; run++) {
                struct compared_item other = run->samples[kept];
                run->samples[kept] = run->samples[i];
                run->samples[i] = other;
            }
            kept++;
        }
    for (; kept && a->count > kept; c->train_left_out++) {
        free(a->samples[--a->count].key);
        free(b->samples[--b->count].key);
    }
    if (c->train_left_out)
        note("left out %ld %s of the train split, and compared the held-out ones", c->train_left_out,
             c->trial->things);
}

/* Afterwards, samples of the same index are a pair. */
static bool pair_up(struct comparison *c, struct error *err)
{
    struct run *a = &c->runs[0], *b = &c->runs[1];
    if (!put_in_order(a, err) || !put_in_order(b, err) || !have_same_keys(c, err))
        return false;
    if (!agree(c->trial->fixed, json_root(&a->doc), json_root(&b->doc), err))
        return fail_in(err, "%s and %s have another teacher or judge", a->file, b->file);
    for (const struct compared_item *x = a->samples, *y = b->samples; x < a->samples + a->count; x++, y++)
        if (x->setting != y->setting || (x->form == y->form && x->label != y->label))
            return fail(err, "%s:%ld and %s:%ld: %s %s", a->file, x->line, b->file, y->line, x->key,
                        x->setting != y->setting ? c->trial->other_setting : c->trial->other_label);
    keep_held_out(c);
    for (struct run *run = a; c->trial->gather && run <= b; run++)
        c->trial->gather(run->samples, run->count);
    return true;
}

struct seat {
    uint64_t cluster;
    size_t index;
};

static int by_cluster(const void *left, const void *right)
{
    const struct seat *a = left, *b = right;
    return (a->cluster == b->cluster ? a->index > b->index : a->cluster > b->cluster) ? 1 : -1;
}

/* The pairs, cluster by cluster. The caller frees them. */
static struct seat *seat_pairs(const struct run *run)
{
    struct seat *seats = xcalloc(run->count, sizeof *seats);
    for (size_t i = 0; i < run->count; i++)
        seats[i] = (struct seat){run->samples[i].cluster ? run->samples[i].cluster : hash_mix(0, i), i};
    qsort(seats, run->count, sizeof *seats, by_cluster);
    return seats;
}

static struct difference difference_of_by(const struct metric_def *measure, const struct paired_sample *pairs,
                                          size_t count, double miss)
{
    switch (measure->summary) {
    case MEAN:
        return difference_of_means(pairs, count, miss);
    case RATE:
        return difference_of_rates(pairs, count, miss);
    case TOTAL:
        return difference_of_totals(pairs, count, miss);
    default:
        return difference_of_quantiles(pairs, count, quantile_share(measure), miss);
    }
}

/* Also counts the pairs that the contrast rests on. */
static struct difference difference_of_of(const struct comparison *c, const struct seat *seats, int m,
                                          long *count)
{
    const struct metric_def *measure = &c->trial->measures[m];
    struct paired_sample *pairs = xcalloc(c->runs->count, sizeof *pairs);
    for (const struct seat *seat = seats; seat < seats + c->runs->count; seat++) {
        struct sum_count a = c->runs[0].samples[seat->index].shares[m];
        struct sum_count b = c->runs[1].samples[seat->index].shares[m];
        if ((a.count > 0) + (b.count > 0) > c->trial->needs_both)
            pairs[(*count)++] = (struct paired_sample){seat->cluster, {a, b}};
    }
    struct difference contrast = difference_of_by(measure, pairs, *count, MISS / (double)c->comparisons);
    if (measure->no_interval)
        contrast.difference.lower = contrast.difference.upper = NAN;
    free(pairs);
    return contrast;
}

static void emit_contrast(const struct metric_def *measure, struct difference contrast, long count,
                          struct str *out)
{
    struct estimate difference = contrast.difference;
    if (isnan(difference.value)) {
        emit_null(out, measure->name);
        return;
    }
    int sign = (difference.lower > 0) - (difference.upper < 0), winner = sign * measure->sense;
    emit_open(out, measure->name, '{');
    emit_double(out, "a", contrast.of[0]);
    emit_double(out, "b", contrast.of[1]);
    emit_double(out, "difference", difference.value);
    emit_double(out, "lower", difference.lower);
    emit_double(out, "upper", difference.upper);
    emit_bool(out, "within_noise", !sign);
    emit_string(out, "better", winner > 0 ? "b" : winner < 0 ? "a" : NULL);
    emit_long(out, "count", count);
    emit_long(out, "clusters", contrast.clusters);
    emit_close(out, '}');
}

static void emit_heading(const struct comparison *c, const struct seat *seats, struct str *out)
{
    const struct compare_kind *trial = c->trial;
    emit_string(out, "kind", trial->kind->name);
    for (int i = 0; i < 2; i++) {
        emit_open(out, i ? "b" : "a", '{');
        emit_string(out, "file", c->runs[i].file);
        for (const char *const *field = trial->kind->identity; *field; field++)
            emit_copy(out, *field, json_get(json_root(&c->runs[i].doc), *field));
        emit_close(out, '}');
    }
    long clusters = 0, altered = 0;
    for (size_t i = 0; i < c->runs->count; i++) {
        clusters += !i || seats[i].cluster != seats[i - 1].cluster;
        altered += c->runs[0].samples[i].form != c->runs[1].samples[i].form;
    }
    emit_long(out, trial->things, (long)c->runs->count);
    emit_long(out, trial->clusters, clusters);
    emit_long(out, "altered_positions", altered);
    emit_long(out, "train_left_out", c->train_left_out);
    emit_double(out, "confidence", 1 - MISS / (double)c->comparisons);
}

static void emit(const struct comparison *c, struct str *out)
{
    const struct compare_kind *trial = c->trial;
    struct seat *seats = seat_pairs(c->runs);
    struct difference contrasts[MAX_METRICS];
    long counts[MAX_METRICS] = {0};
    for (int m = 0; m < trial->measure_count; m++)
        contrasts[m] = difference_of_of(c, seats, m, &counts[m]);
    if (trial->rescale)
        trial->rescale(contrasts, c->runs[0].samples, c->runs[1].samples, c->runs->count);
    emit_open(out, NULL, '{');
    emit_heading(c, seats, out);
    for (int m = 0; m < trial->measure_count; m++)
        emit_contrast(&trial->measures[m], contrasts[m], counts[m], out);
    emit_close(out, '}');
    free(seats);
}

bool compare_write(struct comparison *c, enum format format, struct str *out, struct error *err)
{
    if (!pair_up(c, err))
        return false;
    struct str json = {0};
    struct json_doc doc = {0};
    emit(c, &json);
    if (format == FORMAT_JSON) {
        str_printf(out, "%s\n", json.data);
    } else if (json_parse(&doc, json.data, json.length, err)) {
        struct page page = {.out = out};
        show_differences(&page, c->trial, json_root(&doc));
        page_end(&page);
    }
    json_free(&doc);
    str_free(&json);
    return !err->failed;
}
