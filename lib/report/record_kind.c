#include "report/record_kind.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/options.h"

static bool member_number(struct json object, const char *key, double *value, struct error *err)
{
    struct json json = json_get(object, key);
    *value = NAN;
    if (json_present(json) && !json_double(json, value))
        return fail(err, "%s is not a number", key);
    return !(fabs(*value) > 0x1p53) || fail(err, "%s is too large", key); /* sums stay finite */
}

bool member_amount(struct json object, const char *key, double *value, struct error *err)
{
    return member_number(object, key, value, err) && (!(*value < 0) || fail(err, "%s is negative", key));
}

bool field_number(struct record *record, const char *field, double *value)
{
    return member_number(json_root(&record->doc), field, value, &record->bad);
}

bool field_amount(struct record *record, const char *field, double *value)
{
    return member_amount(json_root(&record->doc), field, value, &record->bad);
}

void emit_respelled(struct str *out, const char *key, struct json value)
{
    struct str text = {0};
    size_t length;
    const char *verbatim = json_verbatim(value, &length);
    if (verbatim)
        emit_bytes(out, key, verbatim, length);
    else if (json_string(value, &text))
        emit_bytes(out, key, text.data, text.length);
    else
        emit_copy(out, key, value);
    str_free(&text);
}

void emit_interval(struct str *out, const char *key, struct estimate estimate)
{
    if (isnan(estimate.value) || isnan(estimate.lower)) {
        emit_null(out, key);
        return;
    }
    emit_open(out, key, '{');
    emit_double(out, "lower", fmax(0, estimate.lower));
    emit_double(out, "upper", estimate.upper);
    emit_close(out, '}');
}

static bool read_phase(struct record *record, const struct board *board, uint8_t *phase)
{
    struct json value = record_get(record, "phase");
    char word[16] = "";
    json_chars(value, word, sizeof word);
    int index = json_present(value) ? choice_index(PHASE_WORDS, word) : (int)board_phase(board);
    *phase = index;
    return index >= 0 || fail(&record->bad, "phase is not opening, middlegame or endgame");
}

bool slice_key_read(struct record *record, struct position *position, struct slice_key *place)
{
    enum split split;
    if (!position_read(record, position) || !record_split(record, &split))
        return false;
    place->split = split;
    return position_group(record, &position->board, &place->game) &&
           read_phase(record, &position->board, &place->phase);
}

int by_game(const void *left, const void *right)
{
    const struct slice_key *a = left, *b = right;
    return (a->game > b->game) - (a->game < b->game);
}

long slice_count(const struct slice_counts *census, struct slice slice)
{
    long count = 0;
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        for (int split = 0; split < SPLIT_COUNT; split++)
            if (in_slice((struct slice_key){0, phase, split}, slice))
                count += census->positions[phase][split];
    return count;
}

void emit_slices(const struct slice_counts *census,
                 void (*emit)(const void *group, struct slice, struct str *out), const void *group,
                 struct str *out)
{
    emit(group, (struct slice){-1, -1}, out);
    for (int by_split = 0; by_split < 2; by_split++) {
        emit_open(out, by_split ? "by_split" : "by_phase", '{');
        for (int i = 0; i < (by_split ? SPLIT_COUNT : PHASE_COUNT); i++) {
            struct slice slice = {by_split ? -1 : i, by_split ? i : -1};
            if (!slice_count(census, slice))
                continue;
            emit_open(out, by_split ? split_name(i) : phase_name(i), '{');
            emit(group, slice, out);
            emit_close(out, '}');
        }
        emit_close(out, '}');
    }
}

struct estimate estimate_at(struct json figures, const char *key)
{
    struct json interval = json_get(json_get(figures, "intervals"), key);
    return (struct estimate){number_at(figures, key), number_at(interval, "lower"),
                             number_at(interval, "upper")};
}

struct point *points_of(struct json curve)
{
    struct point *points = xcalloc(json_count(curve), sizeof *points), *point = points;
    for (struct json pair = json_first(curve); pair.doc; pair = json_next(pair), point++) {
        point->x = point->y = NAN;
        json_double(json_first(pair), &point->x);
        json_double(json_next(json_first(pair)), &point->y);
    }
    return points;
}

struct bar bar_for(struct page *page, const char *name, struct estimate e, enum unit unit)
{
    return (struct bar){name, page_number(page, e.value, unit), e.value, e.lower, e.upper};
}

void chart_against_chance(struct page *page, const struct table_metric *metric, double chance,
                          const struct bar *bars, int count)
{
    const char *key = page_format(page, "random %s", page_number(page, chance, metric->unit));
    chart_intervals(page->out, &(struct bars){metric->chart_title, metric->unit == UNIT_PERCENT,
                                              isnan(chance) ? NULL : key, chance, bars, count});
}

int show_alike(struct page *page, const struct json *summaries, int count, const char *const *keys,
               show_function *show)
{
    const char **marks = xcalloc(count, sizeof *marks); /* each one's values; NULL once it is shown */
    for (int i = 0; i < count; i++) {
        marks[i] = "";
        for (const char *const *key = keys; *key; key++)
            marks[i] = page_format(page, "%s\n%s", marks[i], page_field(page, summaries[i], *key));
    }
    struct json *alike = xcalloc(count, sizeof *alike);
    int sets = 0;
    for (int first = 0; first < count; first++) {
        const char *mark = marks[first];
        int found = 0;
        for (int i = first; mark && i < count; i++)
            if (marks[i] && !strcmp(marks[i], mark))
                alike[found++] = summaries[i], marks[i] = NULL;
        if (found)
            show(page, alike, found), sets++;
    }
    free(alike);
    free(marks);
    return sets;
}
