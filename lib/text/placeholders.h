/* The ways in which a prompt can show a position. Trained adapters depend on every character of them. */
#pragma once

#include "chess/move_history.h"

/* What there is to show. */
struct prompt_input {
    struct board board;
    struct move_history recent;
};

enum placeholder {
    PUT_FEN,
    PUT_BOARD,
    PUT_PIECES,
    PUT_LEGAL,
    PUT_HISTORY,
    PUT_LAST_MOVE,
    AS_WHITE,
    PLACEHOLDERS
};
enum { WHOLE_POSITION = 1 << PUT_FEN | 1 << PUT_BOARD | 1 << PUT_PIECES };

/* The one that `text` begins with, and its length there; else PLACEHOLDERS. */
enum placeholder placeholder_at(const char *text, int *length);
void placeholder_put(enum placeholder which, const struct prompt_input *scene, struct str *out);

/* With the colours swapped and the ranks flipped. */
struct prompt_input prompt_input_flipped(const struct prompt_input *scene);

/* Flips the ranks in the moves of some text, in UCI or SAN. */
void flip_ranks(char *text, size_t length);
