/* A line-by-line parser for KinGPT's puzzle format, in which a position looks like this:
 *   <|position-start|>
 *   FEN: 6k1/5ppp/8/p7/8/8/5PPP/2R1R1K1 w - - 0 31
 *   Best move (UCI): c1c8
 *   Best move (SAN): Rc8#
 *   <|position-end|>
 * A test file wraps the positions of each puzzle in <|puzzle-start|> and <|puzzle-end|>. A training file has
 * no such lines, and each of its positions is a puzzle. */
#pragma once

#include "data/puzzle_entry.h"

/* The parser's state. Zero it at the start of each file. */
struct kingpt_text {
    bool in_puzzle, in_position, has_board, has_move;
    bool broken; /* an error was reported for this puzzle, so its remaining lines are skipped */
    struct board board;
    struct move move;
};

bool is_kingpt_text(const char *first_line);

/* Parses the next line. The entry is built over several calls, so do not change it between them. */
enum line_status kingpt_text_read(struct kingpt_text *text, const char *line, struct puzzle_entry *entry,
                                  struct error *err);

/* Call this at the end of the file. Fails if a puzzle or position has not been closed. */
bool kingpt_text_may_end(const struct kingpt_text *text, struct error *err);
