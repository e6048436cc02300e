/* perturb: rewrites positions in equivalent forms, to test for memorisation. See data/perturb.h. */
#include "data/perturb.h"
#include "data/child_positions.h"

int main(int argc, char **argv)
{
    struct filter filter = {0};
    struct perturb_settings settings = {.seed = DEFAULT_SEED};
    bool play = false;
    const struct option options[] = {
        OPT_FLAG("flip", &settings.flip,
                 "flip the board vertically, and swap the colours and the side to move"),
        OPT_FLAG("mirror", &settings.mirror,
                 "mirror left to right; drop positions and puzzles with castling rights"),
        OPT_FLAG("counters", &settings.counters, "pick a new halfmove clock (0-19) and move number (11-60)"),
        OPT_FLAG("originals", &settings.originals,
                 "write the same records unchanged, as a baseline for compare"),
        OPT_FLAG("play", &play, "write the position after the record's move, or else after its target"),
        OPT_SEED(&settings.seed),
        OPT_FILTER(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "perturb",
        .operands = "[FILE...]",
        .summary =
            "Write each position in an equivalent form, with the same id and with its moves transformed.\n"
            "--flip, --mirror and --counters may be combined. Counters depend on --seed and position_id.\n"
            "A halfmove clock of 40 or more, or in a position with an en passant square, is kept.",
        .example = "perturb --flip test.jsonl | gen-move --adapter run/final > flipped.jsonl",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    if (play)
        command_refuse(&command, "flip|mirror|counters|originals", "with --play");
    else if (!settings.flip && !settings.mirror && !settings.counters)
        usage_error("give --flip, --mirror or --counters, or several, or else --play");
    if (!settings.counters)
        command_refuse(&command, "seed", "without --counters");

    if (play)
        write_child_positions(&filter);
    else
        write_perturbed(&filter, &settings);
    return filter_end(&filter);
}
