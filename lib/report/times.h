/* People's move times, as report holds them. docs/move-times.md defines the figures. */
#pragma once

#include "report/record_kind.h"

enum { POOLED_BASE = 180 }; /* seconds: games this long are pooled, and set beside the published figures */
enum { FEW_MOVES = 30 };    /* too few for a slope at one ply, or for a point or a row on a page */

/* What may predict a move's time. Every move has those before VOC; the rest are other programs' measures. */
// clang-format off
enum predictor {
    OWN_CLOCK, OPPONENT_CLOCK, PLY, LEGAL_MOVES, PIECES, OWN_MATERIAL,
    VOC, MOVE_QUALITY, TOP_TWO_GAP, ORACLE_STOP,
    PREDICTOR_COUNT
};
// clang-format on

extern const struct predictor_facts {
    const char *key, *label;
    double published;   /* its correlation with log time, or NAN */
    const char *ids[4]; /* a measure's fingerprints; NULL ends them */
    double least, most; /* its range */
} predictors[PREDICTOR_COUNT];

struct timed_move {
    uint64_t game, player;
    double base, increment, clock, opponent_clock, seconds;
    size_t arrival; /* its place in the input */
    int ply;
    uint8_t legal_moves, pieces;
    uint16_t material;
};

/* One measure under one fingerprint. */
struct predictor_values {
    enum predictor predictor;
    char *id;
    struct reading {
        size_t arrival;
        double value;
    } * readings;
    size_t count, capacity;
    double *values; /* once the moves are sorted: by move, with NAN for none */
};

struct times {
    struct timed_move *moves; /* in the end: distinct, and sorted by time control, game and ply */
    size_t count, capacity;
    struct predictor_values *series;
    size_t series_count, series_capacity;
};

static inline bool same_control(const struct timed_move *a, const struct timed_move *b)
{
    return a->base == b->base && a->increment == b->increment;
}

/* Into an open object: the counts, or all the figures, of the sorted moves from `first` up to `end`. If those
 * are `pooled`, log time and log clock are centred within each time control. */
void times_emit_counts(const struct times *times, size_t first, size_t end, struct str *out);
void times_emit_figures(const struct times *times, size_t first, size_t end, bool pooled, struct str *out);
