/* Breaks a group's positions down by game phase and by data split. A slice is one phase, one split, or the
 * whole group. */
#pragma once

#include "chess/position.h"

/* What decides a position's slices and its cluster. */
struct slice_key {
    uint64_t game; /* from position_group; the positions of one game form a cluster in an interval */
    uint8_t phase, split;
};

/* Reads a record's position and its key. For a bad record, sets record->bad and returns false. */
bool slice_key_read(struct record *record, struct position *position, struct slice_key *key);

/* A qsort comparator for any struct whose first member is a struct slice_key. */
int by_game(const void *left, const void *right);

struct slice {
    int phase, split; /* -1 matches any */
};

static inline bool in_slice(struct slice_key key, struct slice slice)
{
    return (slice.phase < 0 || key.phase == slice.phase) && (slice.split < 0 || key.split == slice.split);
}

struct slice_counts {
    long positions[PHASE_COUNT][SPLIT_COUNT];
};

/* The number of positions in a slice. */
long slice_count(const struct slice_counts *counts, struct slice slice);

/* Calls `emit` for the whole group, into the open object in `out`. Then emits the objects `by_phase` and
 * `by_split`, which have a member for each slice that is not empty, also filled by `emit`. */
void emit_slices(const struct slice_counts *counts,
                 void (*emit)(const void *group, struct slice, struct str *out), const void *group,
                 struct str *out);
