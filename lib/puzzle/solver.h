/* Puts a puzzle's positions to a player, in rounds, until each is solved or out of attempts. */
#pragma once

#include "player/player.h"
#include "puzzle/judge.h"
#include "puzzle/mode.h"

struct solver_settings {
    int mode;                 /* an enum mode */
    long max_attempts;        /* heeded by the modes that retry */
    struct sampling sampling; /* each attempt's seed is derived from this one */
    long max_new_tokens;      /* 0 for the player's own */
    bool prompts;             /* put our prompts to the player; else it gets the position alone */
    bool keep_prompts;
    bool shares_prefixes; /* equal prompts in a batch cost the player little more than one */
};

/* The player and the judge outlive it. */
struct solver *solver_new(struct solver_settings settings, struct player *player, struct judge *judge,
                          int batch_size);
void solver_free(struct solver *solver);

/* For a journal: a JSON object of all that shapes the results. */
const char *solver_identity(const struct solver *solver);

/* A stage's `work`, for one job. What it says of a record does not depend on the others. */
bool solver_work(void *solver, int worker, struct record **records, int count, struct error *err);
