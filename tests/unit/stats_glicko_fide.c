/* Tests the Glicko-2 update and the FIDE conversion, which the arena's leaderboard uses. */
#include <math.h>

#include "stats/fide.h"
#include "stats/glicko.h"

#include "check.h"

static void glicko_matches_glickmans_worked_example(void)
{
    const struct glicko_game games[] = {{{1400, 30, 0}, 1}, {{1550, 100, 0}, 0}, {{1700, 300, 0}, 0}};
    struct glicko after = glicko_update((struct glicko){1500, 200, 0.06}, games, 3);
    CHECK_NEAR(after.rating, 1464.051, 0.001);
    CHECK_NEAR(after.deviation, 151.517, 0.001);
    CHECK_NEAR(after.volatility, 0.059996, 1e-6);
}

static void an_upset_raises_the_volatility(void)
{
    struct glicko after =
        glicko_update((struct glicko){400, 60, 0.06}, &(struct glicko_game){{2800, 30, 0}, 1}, 1);
    CHECK(after.volatility > 0.06 && after.volatility < 0.061 && after.rating > 400 && after.rating < 430);
}

static void the_fide_table_is_interpolated_but_not_extrapolated(void)
{
    const double pairs[][2] = {{1715, 1450}, {1816, 1560}, {1935, 1722},
                               {2068, 1877}, {2211, 2081}, {2500, 2415}};
    for (int i = 0; i < 6; i++)
        CHECK_NEAR(fide_estimate(pairs[i][0]), pairs[i][1], 0);
    CHECK(isnan(fide_estimate(1714.9)) && isnan(fide_estimate(2500.1)) && isnan(fide_estimate(NAN)));
}

int main(void)
{
    RUN(glicko_matches_glickmans_worked_example);
    RUN(an_upset_raises_the_volatility);
    RUN(the_fide_table_is_interpolated_but_not_extrapolated);
    return tests_status();
}
