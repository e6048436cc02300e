/* MCTS (PUCT) as a player. The player expands the tree until a stopping rule ends the search, and plays the
 * best move at that point. */
#pragma once

#include "player/player.h"
#include "tree/mcts.h"

struct mcts_player_settings {
    struct mcts_settings mcts; /* mcts.expansions is the budget that the stopping rule sees */
    const char *stop;          /* the stopping rule, in the syntax of stop/rule.h */
};

/* Searches up to `jobs` positions at once. The settings and the calling thread must outlive the player. */
struct player *mcts_player_open(const struct mcts_player_settings *settings, int jobs, struct error *err);
