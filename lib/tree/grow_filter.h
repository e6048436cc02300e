/* The body of tree-grow: runs MCTS from each record's position, and adds the tree to the record. */
#pragma once

#include "stream/filter.h"
#include "tree/mcts.h"

/* If the journal at `path` was started with --unvisited zero, sets that in `settings` too, so that all the
 * trees of a resumed run have the same first-play urgency. Call it when the option was not given. */
void grow_filter_follow_journal(struct mcts_settings *settings, const char *path);

/* Processes the filter's whole input, with `jobs` engines at once. A failure ends the program. */
void grow_filter_run(struct filter *filter, const struct mcts_settings *settings, int jobs);
