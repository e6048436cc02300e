/* A board as inline SVG, for a page that render/page.h began. The mover is at the bottom. */
#pragma once

#include "base/str.h"
#include "chess/board.h"

/* Each move is drawn as an arrow, unless it is the null move. They need not be legal. */
void diagram_write(struct str *out, const struct board *board, struct move played, struct move best);
