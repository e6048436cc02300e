/* KinGPT's text: a position is five lines, and a test file wraps a puzzle's positions in two more. A position
 * outside those is a puzzle of its own. */
#pragma once

#include "data/puzzle_entry.h"

struct kingpt_text { /* zeroed at the start of a file */
    bool in_puzzle, in_position, has_board, has_move;
    bool broken; /* this puzzle has had its LINE_BAD, and the rest of it is passed over */
    struct board board;
    struct move move;
};

bool is_kingpt_text(const char *first_line);

/* The entry is built over several calls, and must be left alone between them. */
enum line_status kingpt_text_read(struct kingpt_text *text, const char *line, struct puzzle_entry *entry,
                                  struct error *err);

/* False if a puzzle is still open. */
bool kingpt_text_may_end(const struct kingpt_text *text, struct error *err);
