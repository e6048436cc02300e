/* Position records from games: all of them, or a sample. Each function runs `scan` and writes to `filter`. */
#pragma once

#include "pgn/pgn_scan.h"

struct sample_settings {
    long count, minimum_ply, max_per_game, seed;
    bool history;
};

/* Every position in which a move was played, in the order of the input. */
void write_all_positions(struct filter *filter, struct pgn_scan scan, bool history);

/* One pass, in memory for twice the count. A seeded hash gives each position a ticket, the same in any game
 * that reaches it, and the lowest tickets win: first within a game, then within a phase. */
void write_sample(struct filter *filter, struct pgn_scan scan, const struct sample_settings *plan);
