/* A table on a page. Its first column names the rows. On a terminal, long cells wrap, and columns that do not
 * fit go on in a second block. */
#pragma once

#include "render/page.h"

struct table_cell {
    const char *text;  /* borrowed, as is the aside */
    const char *aside; /* or NULL: an interval beside a figure, or the second line of a header */
    const char *link;  /* or NULL: where its text leads, in HTML */
    const char *key;   /* or NULL: what a script sorts or picks the row by */
};

struct table { /* zeroed at first, but for these two */
    int columns;
    bool prose; /* names and values, with no header; else figures under a header row */

    struct table_cell *cells;
    size_t count, capacity;
};

void table_add(struct table *table, const char *text, const char *aside); /* the next cell, row by row */
void table_add_cell(struct table *table, struct table_cell cell);
void table_fact(struct table *table, const char *name, const char *text); /* a row of prose */
void table_section(struct table *table, const char *title); /* a row that heads those after it */

void table_write(struct table *table, struct page *page); /* and frees its cells */
