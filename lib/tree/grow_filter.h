/* The work of tree-grow: grows a tree from each record's position, and adds the tree to the record. */
#pragma once

#include "stream/filter.h"
#include "tree/mcts.h"

/* A journal that was begun with --unvisited zero goes on with it, so that all its trees are alike. */
void grow_filter_follow_journal(struct mcts_settings *settings, const char *path);

/* Runs `jobs` engines at once. A failure ends the program. */
void grow_filter_run(struct filter *filter, const struct mcts_settings *settings, int jobs);
