/* What compare needs to know of a kind of record: what it pairs by, and what it measures. */
#pragma once

#include "report/metric_def.h"
#include "report/record_kind.h"
#include "stats/paired.h"

enum { MAX_METRICS = 16 };

/* One position's answer, or one game. */
struct compared_item {
    char *key;       /* what it is paired by, in words: "position 'p7'". The caller frees it. */
    bool may_repeat; /* then the nth with this key in one file goes with the nth in the other */
    bool cut_off;    /* a game that cannot be rated */
    bool is_held_out;
    uint64_t name;    /* 0, or what no other in its file may have */
    uint64_t cluster; /* 0 if it stands alone */
    uint64_t setting; /* must be equal in the two */
    uint64_t form;    /* may differ: the position may be mirrored */
    uint64_t label;   /* must be equal in the two, if their forms are */
    double opponent_rating;
    long cluster_size; /* of a puzzle: the positions that make it whole */
    struct sum_count shares[MAX_METRICS];
    long line;
};

struct compare_kind {
    const struct record_kind *kind;
    const char *things, *clusters; /* the keys under which they are counted */
    const char *const *fixed; /* the part of the kind's identity that both runs must share; NULL ends it */
    const char *other_setting, *other_label; /* why two samples are refused, to follow their key */

    const struct metric_def *measures;
    int measure_count;
    bool needs_both;  /* a pair counts towards a measure only if both runs have a value */
    const char *note; /* or NULL: tells a reader what each row covers */

    /* Fills in a zeroed sample. False after setting record->bad. */
    bool (*read)(struct record *record, const struct report_settings *settings, struct compared_item *sample);

    /* Or NULL: settles the shares that depend on a whole cluster, given one run's samples by key. */
    void (*gather)(struct compared_item *samples, size_t count);

    /* Or NULL: turns some contrasts into figures of another scale, given the two runs' samples. */
    void (*rescale)(struct difference *contrasts, const struct compared_item *a,
                    const struct compared_item *b, size_t count);
};

extern const struct compare_kind compare_games, compare_puzzles, compare_moves;

/* A hash of the pieces as the mover sees them, which swapping the colours or the wings leaves as it is. */
uint64_t shape_of(const struct board *board);

/* Draws the JSON that compare_write makes. */
void show_differences(struct page *page, const struct compare_kind *trial, struct json comparison);
