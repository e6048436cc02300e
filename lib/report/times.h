/* Human move times, and the predictors that may explain them. times.c collects the moves, times_figures.c
 * computes the statistics, and show_times.c renders them. docs/studies.md defines the output fields. */
#pragma once

#include "report/record_kind.h"

/* Games with a base time of at least this many seconds are pooled, and shown beside published results. */
enum { POOLED_BASE = 180 };

/* A slope at one ply, a point of a curve and a row of the predictor table each need more moves than this. */
enum { FEW_MOVES = 30 };

/* The predictors of a move's time. Those before VOC (value of computation) come from the move's own record.
 * The rest are the "measures", which sf-voc and stop-oracle add, usually to a sample of the moves only. */
// clang-format off
enum predictor {
    OWN_CLOCK, OPPONENT_CLOCK, PLY, LEGAL_MOVES, PIECES, OWN_MATERIAL,
    VOC, MOVE_QUALITY, TOP_TWO_GAP, ORACLE_STOP,
    PREDICTOR_COUNT
};
// clang-format on

extern const struct predictor_def {
    const char *key, *label; /* its name in JSON, and on a page */
    double published;        /* the published correlation with log time, or NAN */
    const char *ids[4];      /* the fields that identify a measure's source; NULL-terminated */
    double min, max;         /* a measure's valid range */
} predictors[PREDICTOR_COUNT];

struct timed_move {
    uint64_t game, player;        /* hashes */
    double base, increment;       /* the time control, in seconds */
    double clock, opponent_clock; /* the seconds left before the move */
    double seconds;               /* the time that the move took */
    size_t input_index;           /* the record's position in the input */
    int ply;
    uint8_t legal_moves;
    uint8_t pieces;    /* of both sides, without pawns and kings */
    uint16_t material; /* the mover's, in centipawns */
};

/* The values of one measure from one source. Values from different sources are never pooled. */
struct predictor_values {
    enum predictor predictor;
    char *id; /* the source's fingerprints, as the members of a JSON object without its braces */
    struct measurement {
        size_t input_index;
        double value;
    } * measurements;
    size_t count, capacity;
    double *values; /* set once the moves are sorted: one for each move, and NAN if it was not measured */
};

struct times {
    struct timed_move *moves; /* when the summary is written: distinct, and by time control, game and ply */
    size_t count, capacity;
    struct predictor_values *series;
    size_t series_count, series_capacity;
};

static inline bool same_control(const struct timed_move *a, const struct timed_move *b)
{
    return a->base == b->base && a->increment == b->increment;
}

/* Emits into an open object the counts of games, players and moves, and the premove rate, for the sorted
 * moves in the range [first, end). */
void times_emit_counts(const struct times *times, size_t first, size_t end, struct str *out);

/* Emits those counts and all the statistics. Set `pooled` if the range may span several time controls; log
 * time and log clock are then centred within each time control. */
void times_emit_figures(const struct times *times, size_t first, size_t end, bool pooled, struct str *out);
