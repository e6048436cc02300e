/* Finds the move in a reply to a puzzle. The rule follows the published puzzle test, and is looser than
 * extract_move's: any word may hold the move, and SAN is accepted. Both functions ignore a model's
 * reasoning. */
#pragma once

#include "base/str.h"
#include "chess/board.h"

/* Returns the first word that is a legal move in UCI, ignoring case; else the first that is a legal move in
 * SAN; else the null move. Punctuation is not stripped, and a pawn's push never stands for its capture. */
struct move answer_find(const struct board *board, const char *text, size_t length);

/* Overwrites `line` with the only part of a reply that counts in modulo mode: the first line that is not
 * blank, without any leading "Label:" or surrounding spaces. The line is quoted in later prompts, so it is
 * made valid UTF-8 with no control characters. */
void answer_first_line(const char *text, size_t length, struct str *line);
