/* How a page looks. */
#pragma once

extern const char page_style[];    /* CSS */
extern const char page_drawings[]; /* SVG: #squares, and the pieces #P to #K, each 40 by 40 */
