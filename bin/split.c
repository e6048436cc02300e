/* split: divides position records into train, validation and test. data/split.h has the rules. */
#include "data/split.h"

int main(int argc, char **argv)
{
    struct filter filter = {0};
    struct split_settings settings = {.validation_fraction = 0.1, .seed = DEFAULT_SEED};
    long *minimums = settings.minimums;
    const struct option options[] = {
        OPT_DOUBLE("validation-fraction", &settings.validation_fraction, 0, 1,
                   "probability that a game goes to validation"),
        OPT_DOUBLE("test-fraction", &settings.test_fraction, 0, 1, "probability that a game goes to test"),
        OPT_LONG("minimum-train", &minimums[SPLIT_TRAIN], 0, OPTION_HUGE, "fail if train has fewer records"),
        OPT_LONG("minimum-validation", &minimums[SPLIT_VALIDATION], 0, OPTION_HUGE,
                 "fail if validation has fewer records"),
        OPT_LONG("minimum-test", &minimums[SPLIT_TEST], 0, OPTION_HUGE, "fail if test has fewer records"),
        OPT_SEED(&settings.seed),
        OPT_FILTER(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "split",
        .operands = "[FILE...]",
        .summary = "Put each position in train, validation or test. No game or position is in two of them.\n"
                   "Validation and test records of the input stay as they are.\n"
                   "Sizes only approximate the fractions. If a minimum is not met, nothing is written.",
        .example = "pgn-sample games.pgn | split --test-fraction 0.1 --minimum-train 700 > positions.jsonl",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    if (settings.validation_fraction + settings.test_fraction > 1)
        usage_error("--validation-fraction and --test-fraction add up to more than 1");

    write_split(&filter, &settings);
    return filter_end(&filter);
}
