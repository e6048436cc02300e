#include "data/puzzle_sets.h"

int main(int argc, char **argv)
{
    struct filter filter = {.unit = "puzzles", .reads_dumps = true};
    struct puzzle_settings plan = {.test_set = NO_TEST_SET,
                                   .test_per_theme = PAPER_TEST_PER_THEME,
                                   .seed = DEFAULT_SEED,
                                   .only_split = -1};
    const struct option options[] = {
        OPT_LIST("theme", &plan.themes, "T,...", "write only puzzles with any of these themes"),
        OPT_LONG("validation-per-theme", &plan.validation_per_theme, 1, OPTION_HUGE,
                 "hold out N puzzles of each theme, and add split (1000 with a test set)"),
        OPT_CHOICE("test-set", &plan.test_set, TEST_SET_WORDS,
                   "draw a test set from those: of mates in 1, 2 and 3, or of twenty themes"),
        OPT_LIST("test-theme", &plan.test_themes, "T,...", "draw test puzzles for these themes"),
        OPT_LONG("test-per-theme", &plan.test_per_theme, 1, OPTION_HUGE, "test puzzles for each theme"),
        OPT_CHOICE("only-split", &plan.only_split, SPLIT_WORDS, "write only this part of the draw"),
        OPT_SEED(&plan.seed),
        OPT_FILTER(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "puzzle-read",
        .operands = "[FILE...]",
        .summary =
            "Read Lichess's puzzle CSV or KinGPT's text, and write a record for each move of the solver.",
        .example = "puzzle-read --test-set main lichess_db_puzzle.csv.zst > puzzles.jsonl",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    bool tests = plan.test_set != NO_TEST_SET || plan.test_themes.count;
    if (tests && !plan.validation_per_theme)
        plan.validation_per_theme = PAPER_VALIDATION_PER_THEME;
    if (!tests && plan.only_split == SPLIT_TEST)
        usage_error("there is no test set without --test-set or --test-theme");
    if (plan.only_split >= 0 && !plan.validation_per_theme)
        usage_error("--only-split needs a draw: --validation-per-theme or --test-set");
    if (!tests)
        command_refuse(&command, "test-per-theme", "without --test-set or --test-theme");
    if (!plan.validation_per_theme)
        command_refuse(&command, "seed", "without a draw: --validation-per-theme or --test-set");

    write_puzzles(&filter, &plan);
    return filter_end(&filter);
}
