/* A player that grows a PUCT tree until a rule halts it, and plays that moment's best move. */
#pragma once

#include "player/player.h"
#include "tree/mcts.h"

struct searcher_settings {
    struct growth_settings growth; /* whose `expansions` are the rule's budget */
    const char *stop;              /* as stop/rule.h reads it */
};

/* The settings and the calling thread must outlive the player. */
struct player *searcher_open(const struct searcher_settings *settings, int jobs, struct error *err);
