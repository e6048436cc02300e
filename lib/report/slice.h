#pragma once

#include "chess/position.h"

/* Where a position counts. */
struct slice_key {
    uint64_t game; /* see position_group */
    uint8_t phase, split;
};

bool slice_key_read(struct record *record, struct position *position, struct slice_key *place);
int by_game(const void *left, const void *right); /* for qsort, of anything that begins with a place */

/* A part of a group: all of it, a phase or a split. */
struct slice {
    int phase, split; /* -1 for any */
};

static inline bool in_slice(struct slice_key place, struct slice slice)
{
    return (slice.phase < 0 || place.phase == slice.phase) && (slice.split < 0 || place.split == slice.split);
}

struct slice_counts {
    long positions[PHASE_COUNT][SPLIT_COUNT];
};

long slice_count(const struct slice_counts *census, struct slice slice);

/* Emits the whole group's figures, then `by_phase` and `by_split` with those of each part that is not empty.
 */
void emit_slices(const struct slice_counts *census,
                 void (*emit)(const void *group, struct slice, struct str *out), const void *group,
                 struct str *out);
