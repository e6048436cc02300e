/* The arena's rules are settings of the one game loop and of its players. */
#pragma once

#include "players/model.h"

#define RULES_WORDS "arena"
enum rules { RULES_PLAIN = -1, RULES_ARENA };

// clang-format off
#define OPT_STRIKES(s) \
    OPT_LONG("strikes", &(s)->strikes, 1, 100, "a model's illegal answers in a game that forfeit it")
// clang-format on

/* Fills in whatever was not given. */
static inline void arena_rules(struct model_settings *model, long *max_plies)
{
    model->arena_by_default = true;
    model->extraction = model->extraction < 0 ? EXTRACTION_LENIENT : model->extraction;
    model->strikes = model->strikes ? model->strikes : 2;
    *max_plies = *max_plies ? *max_plies : 200;
}
