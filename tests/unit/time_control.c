/* Tests that a search's use of its clock never empties it. uci-bot.bats tests the hard limit. */
#include "play/time_control.h"

#include "base/memory.h"
#include "check.h"

/* Plays 300 moves, each of which takes its whole target and the overhead. Returns the lowest the clock got.
 */
static double lowest_clock(double base, double increment, int moves_a_period, double *first_target)
{
    struct board board = start_board();
    double clock = base, lowest = base;
    for (; board.move_number <= 300; board.move_number++) {
        int to_go = moves_a_period ? moves_a_period - (board.move_number - 1) % moves_a_period : 0;
        const double limits[] = {clock, NAN, increment, NAN, to_go ? (double)to_go : NAN, NAN};
        struct time_budget budget = time_budget(limits, &board, DEFAULT_OVERHEAD_MS);
        CHECK(budget.can_save && budget.target <= budget.limit);
        if (board.move_number == 1)
            *first_target = 1000 * budget.target;
        clock -= 1000 * budget.target + DEFAULT_OVERHEAD_MS;
        lowest = fmin(lowest, clock);
        clock += increment + (to_go == 1 ? base : 0);
    }
    return lowest;
}

static void a_long_game_keeps_a_reserve(void)
{
    static const struct {
        double base, increment;
        int period;
    } controls[] = {{10000, 100, 0}, {180000, 2000, 0}, {1000, 1000, 0}, {60000, 0, 40}, {5000, 0, 1}};
    for (int i = 0; i < LENGTH(controls); i++) {
        double first = NAN,
               lowest = lowest_clock(controls[i].base, controls[i].increment, controls[i].period, &first);
        CHECK_THAT(lowest > 150 && first > controls[i].base / 60, "control %d: %g ms left, %g at first", i,
                   lowest, first);
    }
}

static void a_fixed_time_is_used_in_full(void)
{
    const struct board board = start_board();
    struct time_budget fixed = time_budget((double[]){NAN, NAN, NAN, NAN, NAN, 500}, &board, 10);
    CHECK(fixed.target == 0.49 && fixed.limit == 0.49 && !fixed.can_save);
    CHECK(isinf(time_budget((double[]){NAN, 100, NAN, NAN, NAN, NAN}, &board, 10).target));
}

int main(void)
{
    RUN(a_long_game_keeps_a_reserve);
    RUN(a_fixed_time_is_used_in_full);
    return tests_status();
}
