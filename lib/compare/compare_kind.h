/* The interface between compare and each kind of record that it understands: moves, puzzles and games. A kind
 * turns each record into an item, which says what the record pairs with and what it adds to each metric. */
#pragma once

#include "report/metric_def.h"
#include "report/record_kind.h"
#include "stats/paired.h"

enum { MAX_METRICS = 16 };

/* One answer to a position, or one game. */
struct compared_item {
    /* Items with equal keys are paired. Messages print the key, so it is readable: "position 'p7'". The kind
     * allocates the string, and the comparison frees it. */
    char *key;
    bool may_repeat;    /* the key need not be unique; the nth such item of A pairs with the nth of B */
    bool cut_off;       /* a game against a rated opponent that a low ply limit ended */
    bool is_held_out;   /* not in the train split */
    uint64_t unique_id; /* a hash that must not occur twice in one file, or 0 */
    uint64_t cluster;   /* shared by items that are not independent; 0 for a cluster of its own */

    /* These check that the two items of a pair are comparable. */
    uint64_t setup_hash; /* the board up to mirroring, or the opponent and colour; must be equal */
    uint64_t fen_hash;   /* may differ, since one run's position may be mirrored */
    uint64_t label_hash; /* the teacher's moves and target, or the solution; must be equal if fen_hash is */

    double opponent_rating;             /* for a game; NAN if the opponent is unrated */
    long cluster_size;                  /* for a puzzle: its full number of positions */
    struct sum_count sums[MAX_METRICS]; /* the item's contribution to each metric; a count of 0 for none */
    long line;                          /* in its file */
};

struct compare_kind {
    const struct record_kind *record_kind;
    const char *item_noun, *cluster_noun; /* plurals, such as "positions" and "games"; also JSON keys */
    const char *const *must_match;        /* identity fields that both runs must share; NULL-terminated */

    /* The end of the error message, after the key, if a pair's setup_hash or label_hash differs. */
    const char *setup_mismatch, *label_mismatch;

    const struct metric_def *metrics;
    int metric_count;
    bool needs_both;  /* a pair counts towards a metric only if both its items have a value */
    const char *note; /* optional: printed above the table, to say what the rows cover */

    /* Fills in a zeroed item. For a bad record, sets record->bad and returns false. */
    bool (*read)(struct record *record, const struct report_settings *settings, struct compared_item *item);

    /* Optional. Computes the sums that depend on a whole cluster, given one run's items sorted by key. */
    void (*finish_clusters)(struct compared_item *items, size_t count);

    /* Optional. Converts some of the differences, which are indexed by metric, to another scale, such as from
     * a score to Elo. `a` and `b` are the two runs' paired items. */
    void (*rescale)(struct difference *differences, const struct compared_item *a,
                    const struct compared_item *b, size_t count);
};

extern const struct compare_kind compare_games, compare_puzzles, compare_moves;

/* Hashes the piece placement as the side to move sees it. The hash is unchanged if the colours are swapped
 * (with the board flipped) or the board is mirrored left to right. */
uint64_t mirror_invariant_hash(const struct board *board);

/* Renders the JSON output of compare_write as a text table. */
void show_differences(struct page *page, const struct compare_kind *kind, struct json comparison);
