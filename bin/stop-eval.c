#include "stop/eval_run.h"

int main(int argc, char **argv)
{
    struct filter filter = {0};
    struct stop_eval_settings settings = {.jobs = 1};
    int split = -1;
    const struct option options[] = {
        OPT_LIST(
            "rule", &settings.rules, "[NAME=]RULE",
            "a folder from stop-train, or fixed:N, fraction:F, left:N, nodes:N or gap:X; may be repeated"),
        OPT_CHOICE("split", &split, "validation|test", "judge on this one alone (default: both)"),
        OPT_JOBS(&settings.jobs, "threads; more than one help only a large encoder"),
        OPT_FILTER(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "stop-eval",
        .operands = "[FILE...]",
        .summary =
            "Fit the baselines on the training episodes, and add where each rule stops the held-out ones.",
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
