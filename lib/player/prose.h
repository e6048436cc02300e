/* The moves that a reply names in English prose, and how firmly it names each. */
#pragma once

#include "base/regex.h"
#include "chess/board.h"

/* A move in SAN, long algebraic notation or UCI. It takes ranks 0 and 9 too, so that a move off the board is
 * seen as an illegal one. */
#define MOVE_PATTERN                                                                            \
    "(?<![A-Za-z0-9])(?:O-O(?:-O)?|[KQRBNPkqrn]?[a-h]?[1-8]?[x-]?[a-h][0-9][QRBNqrbn]?(?:ep)?|" \
    "[KQRBNPkqrn]?[A-Ha-h][1-8][A-Ha-h][1-8][QRBNqrbn]?)(?![A-Za-z0-9])"

/* Rewrites a reply in ASCII, with its moves as MOVE_PATTERN has them. TeX and FENs go, and \boxed{X} becomes
 * <answer>X</answer>. A move that was in words, such as "knight to f3", gets a ~ before it. The
 * name of the other colour becomes "opponent". */
void prose_normalize(struct str *text, enum color mover);

/* Weakest first. */
enum stance {
    STANCE_SQUARE,      /* it is no move: "the knight on f3" */
    STANCE_REJECTED,    /* "instead of Nf3", or the opponent's move */
    STANCE_PLANNED,     /* for later: "followed by Nf3" */
    STANCE_MENTIONED,   /* none of the others */
    STANCE_HIGHLIGHTED, /* in bold, after "so", or the reply's last word */
    STANCE_DECLARED,    /* "I play Nf3", "Nf3 is best" */
};

struct mention {
    struct span span;
    enum stance stance;
    bool contrasts; /* a word such as "but" stands between it and the mention before */
};

/* Advances to the next mention within that span of a normalized text. `mention` is zeroed at first. */
bool prose_next_mention(const struct str *text, struct span within, struct mention *mention);
