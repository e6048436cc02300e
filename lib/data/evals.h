/* The work of eval-read: converts Lichess's evaluation dump to labelled positions.
 *
 * The dump lists several searches of each position. The label comes from the deepest search with at least
 * `multipv` moves, or else from the deepest search with the most moves. Scores are converted from White's
 * point of view to the mover's, and castling from e1h1 to e1g1.
 *
 * Users' browsers submitted the searches, so each is checked. A search is unsound, and is ignored, if it is
 * deeper than 255, or if any of its principal variations (PVs):
 *   - has an impossible score or an illegal move
 *   - ends with the side that its score favours being mated
 *   - claims mate in N, but reaches a draw, or move N with no mate */
#pragma once

#include "stream/filter.h"

struct evals_settings {
    long multipv, minimum_depth, jobs;
};

/* Writes a record for each usable position. A position that is impossible or finished, or has no sound and
 * deep enough search, is counted and left out. A line that is not in the dump's format is a bad record. */
void write_evals(struct filter *filter, const struct evals_settings *settings);
