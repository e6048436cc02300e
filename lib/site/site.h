/* A static site of an arena's games. docs/arena.md lists its files. */
#pragma once

#include "arena/leaderboard.h"
#include "site/analysis.h"

struct site_settings {
    const char *out, *title;
    struct leaderboard_settings leaderboard;
    struct analysis_settings analyst; /* 0 nodes for none */
};

/* Reads the filter's games. An earlier site in the folder is replaced once the new one is whole; other files
 * stay. */
bool site_build(const struct site_settings *settings, struct filter *filter, struct error *err);
