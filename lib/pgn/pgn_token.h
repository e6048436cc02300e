/* The PGN lexer, private to this folder. It serves both passes over a game: finding where the game ends
 * (pgn_text.c) and playing its moves (pgn_game.c). */
#pragma once

#include "pgn/pgn.h"

enum pgn_token_kind {
    PGN_END,
    PGN_TAG,     /* [Name "value"] */
    PGN_BAD_TAG, /* a malformed tag, which extends to the end of its line */
    PGN_MOVE,    /* any word that is no other kind of token; not yet checked */
    PGN_RESULT,
    PGN_COMMENT,
    PGN_UNCLOSED_COMMENT, /* extends to the next game, or to the end of the text */
    PGN_OPEN,             /* ( */
    PGN_CLOSE,            /* ) */
};

struct pgn_lexer {
    const char *at, *end; /* the text that is left to read */
    const char *token;    /* the last token is the range from `token` to `at` */
    bool needs_more_text; /* a tag reached `end`, and might continue in text that is not read yet */
};

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

/* Reads the next token. Skips white space, move numbers and annotations such as $1 and +/-. */
enum pgn_token_kind pgn_token(struct pgn_lexer *lexer);

/* If a result other than * comes next, consumes it and returns "1-0", "0-1" or "1/2-1/2". Otherwise returns
 * NULL. */
const char *pgn_take_result(struct pgn_lexer *lexer);

/* Skips moves faster than pgn_token can. Stops before anything that could be another kind of token. */
void pgn_skip_moves(struct pgn_lexer *lexer);
