#include "doctor/checks.h"

int main(int argc, char **argv)
{
    struct stockfish_settings engine = {0};
    const struct option options[] = {OPT_STOCKFISH(&engine), OPT_END};
    struct command command = {
        .name = "doctor",
        .operands = "",
        .summary = "Check that this computer has what chesspipe needs, and say how to fix any problem.\n"
                   "The exit status is 1 if something needs fixing.",
        .example = "doctor --stockfish ./stockfish",
        .options = options,
    };
    command_parse(&command, argc, argv);
    if (command.files.count)
        usage_error("this program takes no file arguments");
    return doctor_run_checks(&engine) ? 0 : STATUS_FAILURE;
}
