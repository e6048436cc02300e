#include "data/perturb.h"

int main(int argc, char **argv)
{
    struct filter filter = {0};
    struct perturb_settings plan = {.seed = DEFAULT_SEED};
    const struct option options[] = {
        OPT_FLAG("flip", &plan.flip, "swap the colours, the first rank and the last, and the side to move"),
        OPT_FLAG("mirror", &plan.mirror, "swap the wings; leave out what has a right to castle"),
        OPT_FLAG("counters", &plan.counters, "draw another halfmove clock and move number"),
        OPT_FLAG("originals", &plan.originals, "write the same records unchanged, to compare with"),
        OPT_SEED(&plan.seed),
        OPT_FILTER(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "perturb",
        .operands = "[FILE...]",
        .summary = "Write each position in another form, under the same id and with its answers mapped.",
        .example = "perturb --flip test.jsonl | gen-move --adapter run/final > flipped.jsonl",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    if (!plan.flip && !plan.mirror && !plan.counters)
        usage_error("give --flip, --mirror or --counters, or several");
    if (!plan.counters)
        command_refuse(&command, "seed", "without --counters");

    write_perturbed(&filter, &plan);
    return filter_end(&filter);
}
