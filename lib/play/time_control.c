#include "play/time_control.h"

#include <math.h>

/* The limit is generous, because the late answer of a player that cannot be interrupted is replaced by a
 * random move.
 *   - With a clock: a quarter of (the mover's time minus the overhead), or 1/movestogo of it if movestogo is
 *     under 4, plus half the increment; but at most 90% of that time.
 *   - With 10 ms or less on the clock: half of (the increment minus the overhead), but at least a quarter of
 *     the increment.
 *   - With movetime: at most movetime minus the overhead, or half of movetime if that is more.
 * A limit that was not given is NAN, which fmin and fmax ignore. */
static double seconds_allowed(const double limits[static CLOCK_LIMITS], enum color mover, double overhead_ms)
{
    double left = limits[TIME + mover] - overhead_ms, increment = fmax(0, limits[INCREMENT + mover]);
    double share = left / fmax(1, fmin(4, limits[MOVES_TO_GO])) + increment / 2;
    double fixed = fmax(limits[MOVETIME] - overhead_ms, limits[MOVETIME] / 2);
    double allowed_ms = fmin(fmin(share, 0.9 * left), fixed);
    /* In a game with only an increment, the clock is sent as 0 or as a few milliseconds. */
    if (limits[TIME + mover] <= DEFAULT_OVERHEAD_MS && (increment || !isnan(fixed)))
        allowed_ms = fmin(increment ? fmax(increment - overhead_ms, increment / 2) / 2 : NAN, fixed);
    return isnan(allowed_ms) ? INFINITY : fmax(0, allowed_ms) / 1000;
}

/* A search aims at an equal share of the clock for each move that is left, plus most of the increment.
 * Without movestogo it expects 45 moves at first, and never fewer than 20, which keeps a reserve in a long
 * game. */
struct time_budget time_budget(const double limits[static CLOCK_LIMITS], const struct board *board,
                               double overhead_ms)
{
    double limit = seconds_allowed(limits, board->turn, overhead_ms),
           left = limits[TIME + board->turn] - overhead_ms;
    if (isnan(left) || !isnan(limits[MOVETIME]))
        return (struct time_budget){limit, limit, false};
    double moves = limits[MOVES_TO_GO] > 0 ? limits[MOVES_TO_GO] + 1 : fmax(20, 45 - board->move_number / 2.);
    double target_ms = fmax(0, left) / moves + 0.75 * fmax(0, limits[INCREMENT + board->turn]);
    return (struct time_budget){limit, fmin(target_ms / 1000, 0.8 * limit), true};
}
