/* All that is said to a model about one position: the question, and in modulo mode the critics' feedback. */
#pragma once

#include "puzzle/judge.h"

/* Part of prompt_id: raise it when a word of dialogue.c changes. */
enum { WORDING_VERSION = 1 };

struct dialogue {         /* zeroed at first, and reusable */
    struct move rejected; /* what the last list of moves left out; else the null move */
    int turns;            /* of feedback in the prompt */

    /* Private. */
    struct str question, feedback; /* a turn is the reply, the critic's line and the cue */
    struct str previous, prompt;
    bool remembers;
    int invalid; /* replies in a row */
};

/* With `hint`, the question tells the side to move and the distance to mate. */
void dialogue_begin(struct dialogue *dialogue, const struct puzzle_position *task, bool hint);
void dialogue_free(struct dialogue *dialogue);

const char *dialogue_prompt(struct dialogue *dialogue); /* borrowed until the next call of any of these */

/* The two critics. `line` is from answer_first_line. */
void dialogue_refuse(struct dialogue *dialogue, const struct judge_state *state, const char *line);
void dialogue_reject(struct dialogue *dialogue, const struct judge_state *state, const char *line,
                     struct move move, struct mate_status after);

/* Forgets the oldest turn of feedback, if there is one. */
bool dialogue_shorten(struct dialogue *dialogue);
