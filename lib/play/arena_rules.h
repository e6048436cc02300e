/* The arena's rules, which elo-play can also use: the arena's prompt, lenient extraction, a forfeit at the
 * second illegal answer of a game, and a draw at 200 plies. Each rule is a default that options override. */
#pragma once

#include "players/model.h"

#define RULES_WORDS "arena"
enum rules { RULES_PLAIN = -1, RULES_ARENA };

// clang-format off
#define OPT_STRIKES(s) \
    OPT_LONG("strikes", &(s)->strikes, 1, 100, "a model forfeits a game at its Nth illegal answer")
// clang-format on

/* Applies the arena's default to each setting that the user did not give. */
static inline void arena_rules(struct model_settings *model, long *max_plies)
{
    model->arena_by_default = true;
    model->extraction = model->extraction < 0 ? EXTRACTION_LENIENT : model->extraction;
    model->strikes = model->strikes ? model->strikes : 2;
    *max_plies = *max_plies ? *max_plies : 200;
}
