/* A player that grows a PUCT tree until a rule halts it, and plays that moment's best move. */
#pragma once

#include "player/player.h"
#include "tree/mcts.h"

struct mcts_player_settings {
    struct mcts_settings mcts; /* whose `expansions` are the rule's budget */
    const char *stop;          /* as stop/rule.h reads it */
};

/* The settings and the calling thread must outlive the player. */
struct player *mcts_player_open(const struct mcts_player_settings *settings, int jobs, struct error *err);
