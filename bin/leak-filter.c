/* leak-filter: drops held-out positions from training data. data/leaks.h has the rules. */
#include <string.h>

#include "data/leaks.h"

static bool reads_stdin(struct string_list files)
{
    for (int i = 0; i < files.count; i++)
        if (!strcmp(files.items[i], "-"))
            return true;
    return !files.count;
}

int main(int argc, char **argv)
{
    struct filter filter = {0};
    struct leak_settings settings = {0};
    const struct option options[] = {
        OPT_LIST("against", &settings.against, "FILE",
                 "hold out FILE's records, except its train split; repeatable; - is stdin"),
        OPT_FLAG("mirrored", &settings.mirrored,
                 "drop all mirror images too, not only those that perturb made"),
        OPT_FLAG("ignore-splits", &settings.ignore_splits,
                 "hold out all of FILE, and drop matches from every split of the input"),
        OPT_FILTER(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "leak-filter",
        .operands = "[FILE...]",
        .summary =
            "Drop positions that occur in a test set, even with other move counters or flipped colours.\n"
            "With --ignore-splits, this can also remove trained positions from a test set.",
        .example = "leak-filter --against test.jsonl train.jsonl > clean.jsonl",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    if (!settings.against.count)
        usage_error("--against is needed; a file with all the splits can be both --against and the input");
    if (reads_stdin(settings.against) && reads_stdin(command.files))
        usage_error("stdin cannot be both --against and the input");

    write_without_leaks(&filter, &settings);
    return filter_end(&filter);
}
