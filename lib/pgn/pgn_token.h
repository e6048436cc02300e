/* The tokens of PGN, for the two passes over a game: finding where it ends, and playing its moves. */
#pragma once

#include "pgn/pgn.h"

enum pgn_token_kind {
    PGN_END,
    PGN_TAG,     /* [Name "value"] */
    PGN_BAD_TAG, /* to the end of its line */
    PGN_MOVE,    /* any word that is nothing else */
    PGN_RESULT,
    PGN_COMMENT,
    PGN_UNCLOSED_COMMENT, /* up to the next game, or the end */
    PGN_OPEN,             /* ( */
    PGN_CLOSE,            /* ) */
};

struct pgn_lexer {
    const char *at, *end; /* the token last read ends at `at` */
    const char *token;    /* and begins here */
    bool unsure;          /* some tag might end later, if there were more text */
};

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

/* Passes over spaces, move numbers and annotation symbols. */
enum pgn_token_kind pgn_token(struct pgn_lexer *lexer);

/* If the text goes on with a result other than *, passes over it and returns "1-0", "0-1" or "1/2-1/2". */
const char *pgn_take_result(struct pgn_lexer *lexer);

/* Passes quickly over moves, and stops before anything that could be another kind of token. */
void pgn_skip_moves(struct pgn_lexer *lexer);
