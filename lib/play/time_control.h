/* How long to think about a move, from the limits of UCI's `go` command. */
#pragma once

#include "chess/board.h"

enum { DEFAULT_OVERHEAD_MS = 10 };

/* The clock's limits, in milliseconds. A limit that was not given is NAN. */
#define CLOCK_WORDS "wtime|btime|winc|binc|movestogo|movetime"
enum clock_limit { TIME, INCREMENT = TIME + 2, MOVES_TO_GO = INCREMENT + 2, MOVETIME, CLOCK_LIMITS };

struct time_budget {
    double
        limit; /* the seconds after which the move is sent, whatever the player is doing; may be INFINITY */
    double target; /* the seconds that a search aims to take; at most the limit */
    bool can_save; /* time that is not used stays on the clock */
};

struct time_budget time_budget(const double limits[static CLOCK_LIMITS], const struct board *board,
                               double overhead_ms);
