/* The work of perturb: rewrites each position in an equivalent form, with the same id. A player that does
 * worse on the new form may have memorised the original.
 *
 * The moves in `solution`, `played`, `target_move`, `teacher_moves` and `history` are transformed with the
 * board, and `ply` and `phase` are recomputed. A flip also swaps the ratings and `result`, and negates
 * `white_eval_cp`. Players' answers, their scores and token ids are removed. Other fields, such as `themes`,
 * are unchanged. */
#pragma once

#include "stream/filter.h"

struct perturb_settings {
    bool flip, mirror, counters;
    bool originals; /* select the same records, but write them unchanged */
    long seed;      /* for `counters` */
};

/* A position with a castling right cannot be mirrored, and its whole puzzle is then left out. With `mirror`,
 * nothing is therefore written until all the input has been read. */
void write_perturbed(struct filter *filter, const struct perturb_settings *settings);
