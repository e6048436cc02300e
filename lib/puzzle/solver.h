/* puzzle-solve's stage: asks a player for the move in each puzzle position, and judges the replies.
 *
 * A batch is worked in rounds. Each round submits all the unsolved positions together, so that a model can
 * batch them, and then judges the replies. Rounds go on until every position is solved or out of attempts. */
#pragma once

#include "player/player.h"
#include "puzzle/judge.h"
#include "puzzle/mode.h"

struct solver_settings {
    int mode;                 /* an enum mode */
    long max_attempts;        /* for pass and modulo; the other modes make one attempt */
    struct sampling sampling; /* each attempt's seed is derived from this seed */
    long max_new_tokens;      /* 0 for the player's own limit */
    bool prompts;             /* send the prompts of puzzle/dialogue.h; otherwise send only the position */
    bool keep_prompts;        /* write each reply's prompt to the record */
    bool shares_prefixes;     /* equal prompts share one prefill, so pass can sample many replies a round */
};

/* The player and the judge must outlive the solver. */
struct solver *solver_new(struct solver_settings settings, struct player *player, struct judge *judge,
                          int batch_size);
void solver_free(struct solver *solver);

/* A JSON object of all the settings that can change the results, for the journal to compare. */
const char *solver_identity(const struct solver *solver);

/* The `work` function of a struct stage with one job. A record's result does not depend on its batch. */
bool solver_work(void *solver, int worker, struct record **records, int count, struct error *err);
