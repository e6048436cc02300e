/* Input planes: facts about each square that follow from the position, such as which pieces attack it. A
 * transformer would need several layers and much training to derive them, so a small board model learns far
 * faster if it is told. The planes list no moves, and nothing is searched.
 *
 * Trained models depend on the planes and their order, which must not change. */
#pragma once

#include "text/board_encoding.h"

/* The planes of one side, "us". Each is 1 on the squares named, and 0 elsewhere. */
enum side_plane {
    PLANE_ATTACKS, /* attacked by our pawns; then knights, and so on to the king */
    PLANE_ATTACKS_TWICE = PLANE_ATTACKS + KING, /* by two of our pieces or more */
    PLANE_DIAGONAL_X_RAYS, /* attacked by a bishop or queen only if the first piece in the way were gone */
    PLANE_STRAIGHT_X_RAYS, /* the same for a rook or queen */
    PLANE_BLOCKERS, /* the only piece between our slider and their king: a pin, or a discovered check */
    PLANE_CHECKS,   /* from where our pawn would attack their king; then a knight, bishop and rook */
    PLANE_QUEEN_THREATS =
        PLANE_CHECKS + ROOK, /* from where a knight, bishop or rook would attack their queen */
    PLANE_ROOK_THREATS = PLANE_QUEEN_THREATS + 3, /* from where a knight would attack their rook */
    PLANE_KING_RING,                              /* next to their king */
    PLANE_CHECKS_IN_REACH, /* not ours, and attacked by a piece that would give check from there; not a pawn
                            */
    PLANE_TARGETS, /* their pieces that we attack, and that are undefended or worth more than the attacker */
    PLANE_PASSED_PAWNS,
    SIDE_PLANES
};

/* The side to move's planes come first, and then the opponent's. The last four are equal on all squares. */
enum {
    PLANE_BALANCE = 2 * SIDE_PLANES, /* the mover's lead in pawns (1, 3, 3, 5, 9), over 4; from -3 to 3 */
    PLANE_PIECES,                    /* the number of knights, bishops, rooks and queens, over 8 */
    PLANE_PAWNS,                     /* the number of pawns, over 8 */
    PLANE_IN_CHECK,
    BOARD_PLANES
};

/* Overwrites `planes` with those of the position that board_encode wrote as `tokens`. */
void board_planes(const int tokens[static SQUARES], float planes[static SQUARES][BOARD_PLANES]);
