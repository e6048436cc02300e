/* The pages that are drawn from the leaderboard alone. */
#pragma once

#include "arena/leaderboard.h"

void show_timeline(const struct leaderboard *board, struct page *page);
void show_costs(const struct leaderboard *board, struct page *page);
void show_methodology(const struct leaderboard *board, const char *analysis, struct page *page); /* or NULL */
