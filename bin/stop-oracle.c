#include <stdlib.h>

#include "stop/oracle_record.h"

int main(int argc, char **argv)
{
    struct filter filter = {0};
    struct oracle_settings s = {.cost = {COST_LINEAR, .step_cost = 0.001, .exponent = 1},
                                .seed = DEFAULT_SEED};
    const struct option options[] = {
        OPT_CHOICE("cost", &s.cost.model, COST_WORDS, "how thinking is priced"),
        OPT_DOUBLE("step-cost", &s.cost.step_cost, 0, 1e3, "linear and power: of the first step"),
        OPT_DOUBLE("exponent", &s.cost.exponent, 0.01, 3, "power: j steps cost the first's times j to this"),
        OPT_LONG("budget", &s.budget, 1, 1e6,
                 "budget: one episode with N steps to spend, not ten drawn ones"),
        OPT_DOUBLE("maintenance", &s.cost.maintenance, 0, 1e3,
                   "budget: a step's cost for a tree of 30 nodes"),
        OPT_SEED(&s.seed),
        OPT_EPISODE_FILTER(&s.sieve),
        OPT_FILTER(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "stop-oracle",
        .operands = "[FILE...]",
        .summary =
            "Add the best moment to stop each search, given its halt_rewards and a price for thinking.",
        .example =
            "stop-oracle --cost linear --step-cost 0.0015 --min-range 0.05 trees.jsonl > episodes.jsonl",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    if (s.cost.model == COST_BUDGET) {
        command_refuse(&command, "step-cost", "with --cost budget");
    } else {
        command_refuse(&command, "budget|maintenance|seed", "without --cost budget");
        s.budget = 0, s.cost.maintenance = 0; /* which a profile may have set */
    }
    if (s.budget)
        command_refuse(&command, "seed", "with --budget, since no budget is drawn");
    if (s.cost.model != COST_POWER)
        command_refuse(&command, "exponent", "without --cost power");
    oracle_records_write(&filter, &s);
    free(s.sieve.kept);
    return filter_end(&filter);
}
