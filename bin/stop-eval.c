/* stop-eval: compares stopping rules on held-out episodes. See stop/eval_run.h. */
#include "stop/eval_run.h"

int main(int argc, char **argv)
{
    struct filter filter = {0};
    struct stop_eval_settings settings = {.jobs = 1};
    int split = -1;
    const struct option options[] = {
        OPT_LIST("rule", &settings.rules, "[NAME=]RULE",
                 "a rule to evaluate besides the baselines; may be repeated"),
        OPT_CHOICE("split", &split, "validation|test", "evaluate on this split only (default: both)"),
        OPT_JOBS(&settings.jobs, "threads; only a large encoder gains from more than one"),
        OPT_FILTER(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "stop-eval",
        .operands = "[FILE...]",
        .summary =
            "Fit baseline stopping rules on the training episodes, and evaluate rules on the held-out ones.\n"
            "A RULE is a folder from stop-train, now, never, fixed:N, fraction:F, left:N, nodes:N or gap:X.",
        .example = "stop-eval --rule controller --split test episodes.jsonl | report",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    settings.split = split < 0 ? -1 : SPLIT_VALIDATION + split;
    struct error err = {0};
    if (!stop_eval_run(&settings, &filter, &err))
        die("%s", err.message);
    return filter_end(&filter);
}
