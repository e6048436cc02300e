#include "compare/compare.h"

#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "compare/compare_kind.h"

#define ALPHA 0.05 /* the chance that an interval misses the true difference, for a single comparison */

static const struct compare_kind *const kinds[] = {&compare_games, &compare_puzzles, &compare_moves};

struct run {
    const char *file;
    struct str identity; /* a JSON object of the first record's identity fields, which all must share */
    struct json_doc doc; /* `identity`, parsed */
    struct compared_item *items;
    size_t count, capacity;
};

struct comparison {
    struct report_settings settings;
    long comparisons;
    const struct compare_kind *kind; /* NULL until the first record */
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
            free(run->items[i].key);
        free(run->items);
        str_free(&run->identity);
        json_free(&run->doc);
    }
    str_free(&c->identity);
    free(c);
}

/* Fails, naming the field, if two identities differ in any of `fields`. */
static bool check_same_fields(const char *const *fields, struct json a, struct json b, struct error *err)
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

/* Stores the identity of a run's first record, and checks that every later record has the same one. */
static bool check_identity(struct comparison *c, struct run *run, const struct record *record,
                           struct error *err)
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
        check_same_fields(c->kind->record_kind->identity, json_root(&run->doc), json_root(&doc), err);
    json_free(&doc);
    return fail_in(err, "%s:%ld: several players or runs in one file", record->file, record->line_number);
}

bool compare_add(struct comparison *c, int index, struct record *record, struct error *err)
{
    const struct record_kind *record_kind = report_kind_of(record);
    const struct compare_kind *kind = NULL;
    for (int i = 0; i < LENGTH(kinds); i++)
        if (kinds[i]->record_kind == record_kind)
            kind = kinds[i];
    if (!kind)
        return fail(&record->bad,
                    "not a move or a game; expected output of gen-move, puzzle-solve or elo-play");
    if (c->kind && c->kind != kind)
        return fail(err, "%s:%ld: mixed kinds: %s, then %s", record->file, record->line_number,
                    c->kind->record_kind->name, record_kind->name);

    struct compared_item item = {.line = record->line_number};
    if (!report_identify(record_kind, record, &c->identity) || !kind->read(record, &c->settings, &item))
        return false;
    enum split split;
    if (!record_split(record, &split)) {
        free(item.key);
        return false;
    }
    item.is_held_out = split != SPLIT_TRAIN;
    emit_close(&c->identity, '}');
    c->kind = kind;
    struct run *run = &c->runs[index];
    bool ok = check_identity(c, run, record, err);
    RESERVE(run->items, run->capacity, run->count + 1);
    run->items[run->count++] = item;
    return ok;
}

static int by_key(const void *left, const void *right)
{
    const struct compared_item *a = left, *b = right;
    int order = strcmp(a->key, b->key);
    return order ? order : (a->line > b->line) - (a->line < b->line);
}

static int by_unique_id(const void *left, const void *right)
{
    const struct compared_item *a = left, *b = right;
    return (a->unique_id == b->unique_id ? a->line > b->line : a->unique_id > b->unique_id) ? 1 : -1;
}

/* Sorts a run's items by key, and fails if the run is empty or has a duplicate. */
static bool sort_items(struct run *run, struct error *err)
{
    if (!run->count)
        return fail(err, "%s has no records", run->file);
    qsort(run->items, run->count, sizeof *run->items, by_unique_id);
    for (const struct compared_item *s = run->items + 1; s < run->items + run->count; s++)
        if (s->unique_id && s->unique_id == s[-1].unique_id)
            return fail(err, "%s:%ld: a duplicate: %s has the id of line %ld", run->file, s->line, s->key,
                        s[-1].line);
    qsort(run->items, run->count, sizeof *run->items, by_key);
    for (const struct compared_item *s = run->items + 1; s < run->items + run->count; s++)
        if (!s->may_repeat && !strcmp(s->key, s[-1].key))
            return fail(err, "%s:%ld: a duplicate: %s is on line %ld too", run->file, s->line, s->key,
                        s[-1].line);
    return true;
}

/* Merges the two sorted runs. If any item has no partner, fails with the counts and an example. */
static bool have_same_keys(const struct comparison *c, struct error *err)
{
    const struct run *runs = c->runs;
    const struct compared_item *example = NULL;
    const char *example_file = NULL;
    size_t at[2] = {0}, unpaired[2] = {0};
    while (at[0] < runs[0].count || at[1] < runs[1].count) {
        int order = at[0] == runs[0].count   ? 1
                    : at[1] == runs[1].count ? -1
                                             : strcmp(runs[0].items[at[0]].key, runs[1].items[at[1]].key);
        int side = order > 0;
        if (order && !example)
            example = &runs[side].items[at[side]], example_file = runs[side].file;
        unpaired[side] += order != 0;
        at[0] += order <= 0;
        at[1] += order >= 0;
    }
    return !example ||
           fail(err, "the runs have different %s: %zu only in %s and %zu only in %s, such as %s (%s:%ld)",
                c->kind->item_noun, unpaired[0], runs[0].file, unpaired[1], runs[1].file, example->key,
                example_file, example->line);
}

/* Drops the pairs in the train split, which a model may have memorised, unless there are no held-out
 * pairs. */
static void keep_held_out(struct comparison *c)
{
    struct run *a = &c->runs[0], *b = &c->runs[1];
    size_t kept = 0;
    for (size_t i = 0; i < a->count; i++)
        if (a->items[i].is_held_out && b->items[i].is_held_out) {
            for (struct run *run = a; run <= b; run++) {
                struct compared_item other = run->items[kept];
                run->items[kept] = run->items[i];
                run->items[i] = other;
            }
            kept++;
        }
    for (; kept && a->count > kept; c->train_left_out++) {
        free(a->items[--a->count].key);
        free(b->items[--b->count].key);
    }
    if (c->train_left_out)
        note("left out %ld %s of the train split, and compared the held-out ones", c->train_left_out,
             c->kind->item_noun);
}

/* Checks that the runs are comparable. On success, the two runs' items at each index form a pair. */
static bool pair_up(struct comparison *c, struct error *err)
{
    struct run *a = &c->runs[0], *b = &c->runs[1];
    if (!sort_items(a, err) || !sort_items(b, err) || !have_same_keys(c, err))
        return false;
    if (!check_same_fields(c->kind->must_match, json_root(&a->doc), json_root(&b->doc), err))
        return fail_in(err, "%s and %s have a different teacher or judge", a->file, b->file);
    for (const struct compared_item *x = a->items, *y = b->items; x < a->items + a->count; x++, y++)
        if (x->setup_hash != y->setup_hash || (x->fen_hash == y->fen_hash && x->label_hash != y->label_hash))
            return fail(err, "%s:%ld and %s:%ld: %s %s", a->file, x->line, b->file, y->line, x->key,
                        x->setup_hash != y->setup_hash ? c->kind->setup_mismatch : c->kind->label_mismatch);
    keep_held_out(c);
    for (struct run *run = a; c->kind->finish_clusters && run <= b; run++)
        c->kind->finish_clusters(run->items, run->count);
    return true;
}

/* A pair's index in both runs, and its cluster. */
struct pair_index {
    uint64_t cluster;
    size_t index;
};

static int by_cluster(const void *left, const void *right)
{
    const struct pair_index *a = left, *b = right;
    return (a->cluster == b->cluster ? a->index > b->index : a->cluster > b->cluster) ? 1 : -1;
}

/* Returns the pairs sorted by cluster; an item with no cluster gets one of its own. The caller frees the
 * array. */
static struct pair_index *pairs_by_cluster(const struct run *run)
{
    struct pair_index *order = xcalloc(run->count, sizeof *order);
    for (size_t i = 0; i < run->count; i++)
        order[i] = (struct pair_index){run->items[i].cluster ? run->items[i].cluster : hash_mix(0, i), i};
    qsort(order, run->count, sizeof *order, by_cluster);
    return order;
}

static struct difference difference_by_summary(const struct metric_def *metric,
                                               const struct paired_sample *pairs, size_t count, double alpha)
{
    switch (metric->summary) {
    case MEAN:
        return difference_of_means(pairs, count, alpha);
    case RATE:
        return difference_of_rates(pairs, count, alpha);
    case TOTAL:
        return difference_of_totals(pairs, count, alpha);
    default:
        return difference_of_quantiles(pairs, count, quantile_level(metric), alpha);
    }
}

/* Computes the difference in metric `m`, and adds the number of pairs used to *count. The Bonferroni
 * correction divides ALPHA by the number of comparisons. */
static struct difference metric_difference(const struct comparison *c, const struct pair_index *order, int m,
                                           long *count)
{
    const struct metric_def *metric = &c->kind->metrics[m];
    struct paired_sample *pairs = xcalloc(c->runs->count, sizeof *pairs);
    for (const struct pair_index *pair = order; pair < order + c->runs->count; pair++) {
        struct sum_count a = c->runs[0].items[pair->index].sums[m];
        struct sum_count b = c->runs[1].items[pair->index].sums[m];
        if ((a.count > 0) + (b.count > 0) > c->kind->needs_both)
            pairs[(*count)++] = (struct paired_sample){pair->cluster, {a, b}};
    }
    struct difference result = difference_by_summary(metric, pairs, *count, ALPHA / (double)c->comparisons);
    if (metric->no_interval)
        result.difference.lower = result.difference.upper = NAN;
    free(pairs);
    return result;
}

static void emit_difference(const struct metric_def *metric, struct difference result, long count,
                            struct str *out)
{
    struct estimate difference = result.difference;
    if (isnan(difference.value)) {
        emit_null(out, metric->name);
        return;
    }
    /* The sign is 0 if the interval contains 0, or if there is no interval. */
    int sign = (difference.lower > 0) - (difference.upper < 0), winner = sign * metric->direction;
    emit_open(out, metric->name, '{');
    emit_double(out, "a", result.of[0]);
    emit_double(out, "b", result.of[1]);
    emit_double(out, "difference", difference.value);
    emit_double(out, "lower", difference.lower);
    emit_double(out, "upper", difference.upper);
    emit_bool(out, "within_noise", !sign);
    emit_string(out, "better", winner > 0 ? "b" : winner < 0 ? "a" : NULL);
    emit_long(out, "count", count);
    emit_long(out, "clusters", result.clusters);
    emit_close(out, '}');
}

static void emit_heading(const struct comparison *c, const struct pair_index *order, struct str *out)
{
    const struct compare_kind *kind = c->kind;
    emit_string(out, "kind", kind->record_kind->name);
    for (int i = 0; i < 2; i++) {
        emit_open(out, i ? "b" : "a", '{');
        emit_string(out, "file", c->runs[i].file);
        for (const char *const *field = kind->record_kind->identity; *field; field++)
            emit_copy(out, *field, json_get(json_root(&c->runs[i].doc), *field));
        emit_close(out, '}');
    }
    long clusters = 0, altered = 0;
    for (size_t i = 0; i < c->runs->count; i++) {
        clusters += !i || order[i].cluster != order[i - 1].cluster;
        altered += c->runs[0].items[i].fen_hash != c->runs[1].items[i].fen_hash;
    }
    emit_long(out, kind->item_noun, (long)c->runs->count);
    emit_long(out, kind->cluster_noun, clusters);
    emit_long(out, "altered_positions", altered);
    emit_long(out, "train_left_out", c->train_left_out);
    emit_double(out, "confidence", 1 - ALPHA / (double)c->comparisons);
}

static void emit(const struct comparison *c, struct str *out)
{
    const struct compare_kind *kind = c->kind;
    struct pair_index *order = pairs_by_cluster(c->runs);
    struct difference results[MAX_METRICS];
    long counts[MAX_METRICS] = {0};
    for (int m = 0; m < kind->metric_count; m++)
        results[m] = metric_difference(c, order, m, &counts[m]);
    if (kind->rescale)
        kind->rescale(results, c->runs[0].items, c->runs[1].items, c->runs->count);
    emit_open(out, NULL, '{');
    emit_heading(c, order, out);
    for (int m = 0; m < kind->metric_count; m++)
        emit_difference(&kind->metrics[m], results[m], counts[m], out);
    emit_close(out, '}');
    free(order);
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
        show_differences(&page, c->kind, json_root(&doc));
        page_end(&page);
    }
    json_free(&doc);
    str_free(&json);
    return !err->failed;
}
