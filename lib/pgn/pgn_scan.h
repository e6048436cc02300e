/* The main loop of a program that reads PGN. Games are filtered by their tags and parsed on several threads,
 * and the results are collected in input order. Variants and broken games are skipped and counted.
 *
 * Only one thread at a time decompresses the input and splits it into games, which limits the gain from more
 * jobs. */
#pragma once

#include "pgn/pgn_filter.h"

struct pgn_scan {
    long jobs;
    bool strict;                  /* exit at the first broken game; variants are still only skipped */
    bool check_clocks;            /* treat a game with a malformed [%clk] as broken */
    struct pgn_filter tag_filter; /* after pgn_filter_prepare */
    void *context;

    /* Called for each game, on several threads at once. Appends any bytes to `out`, and returns the number of
     * items that they hold. */
    long (*visit)(void *context, const struct pgn_game *game, struct str *out);

    /* Receives the output of `visit` for a batch of games, and the total number of items. Called on one
     * thread at a time, in input order. */
    void (*collect)(void *context, const struct str *output, long count);
};

// clang-format off
#define OPT_PGN_SCAN(s) \
    OPT_PGN_FILTER(&(s)->tag_filter), \
    OPT_FLAG("strict", &(s)->strict, "stop at a broken game, instead of counting it and going on"), \
    OPT_JOBS(&(s)->jobs, "number of threads, which does not affect the output")
// clang-format on

/* Reads the filter's input files, and adds the counts of games to its manifest. Exits if the input cannot be
 * read, is not PGN, or has only broken games. */
void pgn_scan_run(struct filter *filter, const struct pgn_scan *scan);
