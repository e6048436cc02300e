/* stop-oracle: gives each step of a search a cost, and finds the best step to stop at. See stop/oracle.h. */
#include <stdlib.h>

#include "stop/oracle_record.h"

int main(int argc, char **argv)
{
    struct filter filter = {0};
    struct oracle_settings s = {.cost = {COST_LINEAR, .step_cost = 0.001, .exponent = 1},
                                .seed = DEFAULT_SEED};
    const struct option options[] = {
        OPT_CHOICE("cost", &s.cost.model, COST_WORDS, "the cost model for search steps"),
        OPT_DOUBLE("step-cost", &s.cost.step_cost, 0, 1e3, "linear and power: the cost of the first step"),
        OPT_DOUBLE("exponent", &s.cost.exponent, 0.01, 3, "power: j steps cost --step-cost times j^X"),
        OPT_LONG("budget", &s.budget, 1, 1e6,
                 "budget: one episode of at most N steps, instead of ten random budgets"),
        OPT_DOUBLE("maintenance", &s.cost.maintenance, 0, 1e3,
                   "budget: a step's extra cost for a tree of 30 nodes"),
        OPT_SEED(&s.seed),
        OPT_EPISODE_FILTER(&s.episode_filter),
        OPT_FILTER(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "stop-oracle",
        .operands = "[FILE...]",
        .summary =
            "Add the best step at which to stop each search, given its halt_rewards and a cost per step.",
        .example =
            "stop-oracle --cost linear --step-cost 0.0015 --min-range 0.05 trees.jsonl > episodes.jsonl",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    if (s.cost.model == COST_BUDGET) {
        command_refuse(&command, "step-cost", "with --cost budget");
    } else {
        command_refuse(&command, "budget|maintenance|seed", "without --cost budget");
        s.budget = 0, s.cost.maintenance = 0; /* a profile may have set these */
    }
    if (s.budget)
        command_refuse(&command, "seed", "with --budget, since no budget is sampled");
    if (s.cost.model != COST_POWER)
        command_refuse(&command, "exponent", "without --cost power");
    oracle_records_write(&filter, &s);
    free(s.episode_filter.kept);
    return filter_end(&filter);
}
