/* A filter's whole loop over PGN: games are chosen by their tags, played on several threads, and their
 * results collected in input order. Variants and broken games are skipped and counted. */
#pragma once

#include "pgn/pgn_filter.h"

struct pgn_scan {
    long jobs;
    bool strict;              /* a broken game ends the program */
    bool clocked;             /* a [%clk] that is not a time breaks its game */
    struct pgn_filter choice; /* prepared */
    void *context;

    /* Appends any bytes to `out`, and returns how many items they hold. Runs on several threads at once. */
    long (*visit)(void *context, const struct pgn_game *game, struct str *out);

    /* Takes what the visits to some games made. Runs on one thread at a time, in input order. */
    void (*collect)(void *context, const struct str *made, long count);
};

// clang-format off
#define OPT_PGN_SCAN(s) \
    OPT_PGN_FILTER(&(s)->choice), \
    OPT_FLAG("strict", &(s)->strict, "stop at a broken game, instead of counting it and going on"), \
    OPT_JOBS(&(s)->jobs, "threads; they do not change the output")
// clang-format on

void pgn_scan_run(struct filter *filter, const struct pgn_scan *scan);
