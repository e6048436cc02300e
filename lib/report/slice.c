#include "report/slice.h"

#include "base/options.h"

/* Uses the record's `phase` field if there is one, and otherwise classifies the board. */
static bool read_phase(struct record *record, const struct board *board, uint8_t *phase)
{
    struct json value = record_get(record, "phase");
    char word[16] = "";
    json_chars(value, word, sizeof word);
    int index = json_present(value) ? choice_index(PHASE_WORDS, word) : (int)board_phase(board);
    *phase = index;
    return index >= 0 || fail(&record->bad, "phase is not opening, middlegame or endgame");
}

bool slice_key_read(struct record *record, struct position *position, struct slice_key *key)
{
    enum split split;
    if (!position_read(record, position) || !record_split(record, &split))
        return false;
    key->split = split;
    return position_group(record, &position->board, &key->game) &&
           read_phase(record, &position->board, &key->phase);
}

int by_game(const void *left, const void *right)
{
    const struct slice_key *a = left, *b = right;
    return (a->game > b->game) - (a->game < b->game);
}

long slice_count(const struct slice_counts *counts, struct slice slice)
{
    long count = 0;
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        for (int split = 0; split < SPLIT_COUNT; split++)
            if (in_slice((struct slice_key){0, phase, split}, slice))
                count += counts->positions[phase][split];
    return count;
}

void emit_slices(const struct slice_counts *counts,
                 void (*emit)(const void *group, struct slice, struct str *out), const void *group,
                 struct str *out)
{
    emit(group, (struct slice){-1, -1}, out);
    for (int by_split = 0; by_split < 2; by_split++) {
        emit_open(out, by_split ? "by_split" : "by_phase", '{');
        for (int i = 0; i < (by_split ? SPLIT_COUNT : PHASE_COUNT); i++) {
            struct slice slice = {by_split ? -1 : i, by_split ? i : -1};
            if (!slice_count(counts, slice))
                continue;
            emit_open(out, by_split ? split_name(i) : phase_name(i), '{');
            emit(group, slice, out);
            emit_close(out, '}');
        }
        emit_close(out, '}');
    }
}
