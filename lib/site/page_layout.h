/* What every page of the site has: its title, the links to the others, and its file. */
#pragma once

#include "render/page.h"

struct frame { /* zeroed at first, but for these two */
    const char *folder, *title;

    struct page page;
    struct str html;
    const char *path;
};

/* `path` is within the folder, and at most one level down. The script may be NULL. */
struct page *frame_begin(struct frame *frame, const char *path, const char *heading, const char *script);
bool frame_end(struct frame *frame, struct error *err);
