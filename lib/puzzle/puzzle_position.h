/* One position of a puzzle, as its record has it. Only `fen` and `solution` are needed. */
#pragma once

#include "chess/position.h"

struct puzzle_position {
    struct position position;
    struct move solution;
    struct json id;     /* `puzzle_id`, borrowed from the record; without one, the position is a puzzle */
    struct json themes; /* an array of strings, borrowed; or not present */
    long index;
    long length;     /* `puzzle_length`; without it, the least that `index` allows */
    long mate_moves; /* in which the themes say that the solver mates from here; else 0 */
    bool mateless;   /* it has themes, and none is a mate */
};

/* False after setting record->bad. */
bool puzzle_position_read(struct record *record, struct puzzle_position *task);
