/* The checks that the `doctor` program runs: whether this computer has what the other programs need. They
 * cover Stockfish, jq, the CPU and GPU back ends, free memory, the download cache and the built-in model. */
#pragma once

#include "engine/stockfish.h"

/* Runs every check, and prints a line for each on stdout: "ok" with what was found, or "FIX" with the problem
 * and its remedy. Returns false if any line says FIX. */
bool doctor_run_checks(const struct stockfish_settings *stockfish);
