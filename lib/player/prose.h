/* Finds the moves that a reply mentions in English prose, and classifies how strongly the reply commits to
 * each. lenient.c uses this to pick the reply's conclusion. */
#pragma once

#include "base/regex.h"
#include "chess/board.h"

/* A move in SAN, long algebraic notation or UCI. Ranks 0 and 9 match too, so that a move off the board counts
 * as a wrong answer and is not skipped. */
#define MOVE_PATTERN                                                                            \
    "(?<![A-Za-z0-9])(?:O-O(?:-O)?|[KQRBNPkqrn]?[a-h]?[1-8]?[x-]?[a-h][0-9][QRBNqrbn]?(?:ep)?|" \
    "[KQRBNPkqrn]?[A-Ha-h][1-8][A-Ha-h][1-8][QRBNqrbn]?)(?![A-Za-z0-9])"

/* Rewrites a reply in place, as ASCII in which every move matches MOVE_PATTERN. TeX commands and FENs are
 * removed, and \boxed{X} becomes <answer>X</answer>. A move that was written in words, such as "knight to
 * f3", gets a ~ before it. The name of the colour that is not `mover` becomes "opponent". */
void prose_normalize(struct str *text, enum color mover);

/* How strongly a reply commits to a move, weakest first. */
enum stance {
    STANCE_SQUARE,      /* a square and not a move: "the knight on f3" */
    STANCE_REJECTED,    /* "instead of Nf3", or the opponent's move */
    STANCE_PLANNED,     /* a later or alternative move: "followed by Nf3" */
    STANCE_MENTIONED,   /* none of the other stances applies */
    STANCE_HIGHLIGHTED, /* in bold, after "so", or the reply's last word */
    STANCE_DECLARED,    /* "I play Nf3", "Nf3 is best" */
};

struct mention {
    struct span span; /* the move's bytes in the text */
    enum stance stance;
    bool contrasts; /* a word such as "but" stands between the previous mention and this mention */
};

/* Advances `mention` to the next move inside the span `within` of a normalized text. Zero `mention` before
 * the first call. Returns false if there are no more. */
bool prose_next_mention(const struct str *text, struct span within, struct mention *mention);
