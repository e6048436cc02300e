/* Builds a static web site from an arena's games. docs/measuring.md#arena-site lists its files.
 *
 * The site is built in OUT/.building and then moved into OUT, one file or folder at a time, so a failure
 * while building leaves the old site. Other files in OUT stay. api/site.json marks a folder as a site:
 * without that file, the build refuses to replace anything. */
#pragma once

#include "arena/leaderboard.h"
#include "site/analysis.h"

struct site_settings {
    const char *out, *title;
    struct leaderboard_settings leaderboard;
    struct analysis_settings analysis; /* with 0 nodes, no engine runs; `jobs` threads still write pages */
};

/* Reads the filter's games and builds the site. It locks OUT, so a second build in the same folder fails. */
bool site_build(const struct site_settings *settings, struct filter *filter, struct error *err);
