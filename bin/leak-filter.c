#include <string.h>

#include "data/leaks.h"

static bool names_stdin(struct string_list files)
{
    for (int i = 0; i < files.count; i++)
        if (!strcmp(files.items[i], "-"))
            return true;
    return !files.count;
}

int main(int argc, char **argv)
{
    struct filter filter = {0};
    struct leak_settings plan = {0};
    const struct option options[] = {
        OPT_LIST("against", &plan.against, "FILE",
                 "the held-out positions: its records but those of split train"),
        OPT_FLAG("mirrored", &plan.mirrored,
                 "drop their mirror images too, not only those that perturb made"),
        OPT_FLAG("ignore-splits", &plan.ignore_splits,
                 "hold out all of FILE, and spare no record for its split"),
        OPT_FILTER(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "leak-filter",
        .operands = "[FILE...]",
        .summary =
            "Drop positions that occur in a test set, whatever their move counters, and colour-flipped twins.",
        .example = "leak-filter --against test.jsonl train.jsonl > clean.jsonl",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    if (!plan.against.count)
        usage_error("--against is needed; for one file that has all the splits, name it there too");
    if (names_stdin(plan.against) && names_stdin(command.files))
        usage_error("stdin cannot be both --against and the input");

    write_without_leaks(&filter, &plan);
    return filter_end(&filter);
}
