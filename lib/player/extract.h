/* The move in a player's raw text. */
#pragma once

#include <stddef.h>

#include "chess/board.h"

enum move_error { MOVE_OK, MOVE_EMPTY_OUTPUT, MOVE_INVALID_UCI, MOVE_ILLEGAL, MOVE_TRUNCATED, MOVE_FILTERED };

static inline bool is_cut_off(enum move_error error)
{
    return error == MOVE_TRUNCATED || error == MOVE_FILTERED;
}

/* Only the first word counts, lower-cased. `move` is set for MOVE_OK and MOVE_ILLEGAL. */
enum move_error extract_move(const struct board *board, const char *text, size_t length, struct move *move);

/* The last word that is UCI, legal or not, or else a legal move in SAN. */
enum move_error extract_leniently(const struct board *board, const char *text, size_t length,
                                  struct move *move);

const char *move_error_name(enum move_error error); /* "empty_output"; NULL for MOVE_OK */

/* The width in bytes of the white space that `text` begins with, or 0. Models do write no-break spaces. */
size_t space_width(const char *text, const char *end);
