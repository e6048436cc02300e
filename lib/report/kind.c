#include "report/kind.h"

#include <math.h>

#include "base/options.h"

bool field_number(struct record *record, const char *field, double *value)
{
    struct json json = record_get(record, field);
    *value = NAN;
    if (json_present(json) && !json_double(json, value))
        return fail(&record->bad, "%s is not a number", field);
    return !(fabs(*value) > 0x1p53) || fail(&record->bad, "%s is too large", field); /* sums stay finite */
}

bool field_amount(struct record *record, const char *field, double *value)
{
    return field_number(record, field, value) &&
           (!(*value < 0) || fail(&record->bad, "%s is negative", field));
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

bool place_read(struct record *record, struct position *position, struct place *place)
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
    const struct place *a = left, *b = right;
    return (a->game > b->game) - (a->game < b->game);
}

long census_count(const struct census *census, struct slice slice)
{
    long count = 0;
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        for (int split = 0; split < SPLIT_COUNT; split++)
            if (in_slice((struct place){0, phase, split}, slice))
                count += census->positions[phase][split];
    return count;
}

void emit_slices(const struct census *census, void (*emit)(const void *group, struct slice, struct str *out),
                 const void *group, struct str *out)
{
    emit(group, (struct slice){-1, -1}, out);
    for (int by_split = 0; by_split < 2; by_split++) {
        emit_open(out, by_split ? "by_split" : "by_phase", '{');
        for (int i = 0; i < (by_split ? SPLIT_COUNT : PHASE_COUNT); i++) {
            struct slice slice = {by_split ? -1 : i, by_split ? i : -1};
            if (!census_count(census, slice))
                continue;
            emit_open(out, by_split ? split_name(i) : phase_name(i), '{');
            emit(group, slice, out);
            emit_close(out, '}');
        }
        emit_close(out, '}');
    }
}
