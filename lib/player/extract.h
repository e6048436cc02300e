/* The move in a player's raw text. */
#pragma once

#include <stddef.h>

#include "base/str.h"
#include "chess/board.h"

enum move_error { MOVE_OK, MOVE_EMPTY_OUTPUT, MOVE_INVALID_UCI, MOVE_ILLEGAL, MOVE_TRUNCATED, MOVE_FILTERED };

static inline bool is_cut_off(enum move_error error)
{
    return error == MOVE_TRUNCATED || error == MOVE_FILTERED;
}

/* Replaces `answer` with a reply less its thought: the text from <think> to </think>, all before a lone
 * </think>, and all after an unclosed <think>. Other models' names for that tag count too. */
void strip_reasoning(const char *text, size_t length, struct str *answer);

/* One word, lower-cased, as UCI. `move` is set for MOVE_OK and MOVE_ILLEGAL, here and below. */
enum move_error word_move(const struct board *board, const char *word, size_t length, struct move *move);

/* The same for the first word of a reply, less its thought. */
enum move_error extract_move(const struct board *board, const char *text, size_t length, struct move *move);

/* The move that a reply settles on, wherever it stands outside the thought. lenient.c has the rules. */
enum move_error extract_leniently(const struct board *board, const char *text, size_t length,
                                  struct move *move);

/* By the first of those rules alone: the last marked answer. */
enum move_error extract_marked(const struct board *board, const char *text, size_t length, struct move *move);

const char *move_error_name(enum move_error error); /* "empty_output"; NULL for MOVE_OK */

/* The width in bytes of the white space that `text` begins with, or 0. Models do write no-break spaces. */
size_t space_width(const char *text, const char *end);

/* Moves `*text` past white space to the next word, and returns that word's length; 0 if no word is left. */
size_t find_word(const char **text, const char *end);
