/* Draws a board as inline SVG. The piece shapes are defined by the page's style (render/style.c), so the SVG
 * works only inside a page from render/page.h. */
#pragma once

#include "base/str.h"
#include "chess/board.h"

/* Appends a diagram with the side to move at the bottom. `played` and `best` are drawn as arrows, and need
 * not be legal. A null move draws no arrow. */
void diagram_write(struct str *out, const struct board *board, struct move played, struct move best);
