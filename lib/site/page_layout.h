/* What every page of the site has: its title, the links to the others, and its file. */
#pragma once

#include "render/page.h"

struct page_layout { /* zeroed at first, but for these two */
    const char *folder, *title;

    struct page page;
    struct str html;
    const char *path;
};

/* `path` is within the folder, and at most one level down. The script may be NULL. */
struct page *page_layout_begin(struct page_layout *frame, const char *path, const char *heading,
                               const char *script);
bool page_layout_end(struct page_layout *frame, struct error *err);
