/* compare: paired differences between two runs, with confidence intervals. See compare/compare.h. */
#include <string.h>
#include <unistd.h>

#include "compare/compare.h"
#include "report/game_record.h"
#include "stream/filter.h"

static const char *name_of(const char *path)
{
    return strcmp(path, "-") ? path : "stdin";
}

int main(int argc, char **argv)
{
    struct filter filter = {0};
    struct report_settings settings = {.target = TARGET_FIRST_PRESENT};
    int format = -1;
    long comparisons = 1;
    const struct option options[] = {
        OPT_CHOICE("format", &format, "json|text", "output format (default: text on a terminal, else json)"),
        OPT_LONG("comparisons", &comparisons, 1, 1e6,
                 "use confidence 1 - 0.05/N, for a run that is the best of N"),
        OPT_CHOICE("target", &settings.target, TARGET_WORDS,
                   "the field trained on (default: teacher_moves, else the next one present)"),
        OPT_FLAG("skip-bad", &filter.skip_bad, "count a bad record and go on, instead of stopping"),
        OPT_END,
    };
    struct command command = {
        .name = "compare",
        .operands = "A B",
        .summary = "Show how run B differs from run A on the same positions or games, with intervals.",
        .example = "compare before.jsonl after.jsonl",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    const char **files = command.files.items;
    if (command.files.count != 2 || (!strcmp(files[0], "-") && !strcmp(files[1], "-")))
        usage_error("name two files, of which one may be - for stdin");
    if (format < 0)
        format = isatty(STDOUT_FILENO) ? FORMAT_TEXT : FORMAT_JSON;

    struct error err = {0};
    struct comparison *comparison = compare_new(name_of(files[0]), name_of(files[1]), settings, comparisons);
    for (struct record *record; !err.failed && (record = next_reportable_record(&filter));)
        if (!compare_add(comparison, filter_file_index(&filter), record, &err) && !err.failed)
            filter_reject(&filter, record);
    struct str out = {0};
    if (err.failed || !compare_write(comparison, format, &out, &err))
        die("%s", err.message);
    filter_write_text(&filter, out.data, out.length, 1);
    str_free(&out);
    compare_free(comparison);
    return filter_end(&filter);
}
