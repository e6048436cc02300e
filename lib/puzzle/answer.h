/* The move in a reply to a puzzle. This is more lenient than player/extract.h, as the published test is.
 * Both functions pass over a model's thought. */
#pragma once

#include "base/str.h"
#include "chess/board.h"

/* The first word that, lower-cased, is a legal move in UCI; else the first that is one in SAN; else the null
 * move. */
struct move answer_find(const struct board *board, const char *text, size_t length);

/* Replaces `line` with what modulo's critics hear: the reply's first line that is not blank, less any
 * "Label:" at its start and the blanks around it. It is valid UTF-8, with no control characters. */
void answer_first_line(const char *text, size_t length, struct str *line);
