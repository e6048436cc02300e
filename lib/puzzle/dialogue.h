/* The prompt for one puzzle position: the question, followed in modulo mode by turns of feedback.
 *
 * A turn consists of the model's reply, a critic's line that says what was wrong and lists the legal moves,
 * and the cue "Move:". A reply that repeats the previous reply adds no turn. */
#pragma once

#include "puzzle/judge.h"

/* Hashed into prompt_id. Raise this number whenever the wording in dialogue.c changes. */
enum { WORDING_VERSION = 1 };

/* Zero this struct before its first use. It can be reused for another position. */
struct dialogue {
    struct move rejected; /* the move that the last list of moves left out; else the null move */
    int turns;            /* turns of feedback now in the prompt */

    /* Private. */
    struct str question, feedback;
    struct str previous; /* the last reply, if has_previous */
    struct str prompt;
    bool has_previous;
    int illegal_streak; /* replies in a row with no legal move */
};

/* Starts a position. With `hint`, the question also gives the side to move and the number of moves to
 * mate. */
void dialogue_begin(struct dialogue *dialogue, const struct puzzle_position *puzzle, bool hint);
void dialogue_free(struct dialogue *dialogue);

/* The question and the feedback so far. The text is valid until the next call on this dialogue. */
const char *dialogue_prompt(struct dialogue *dialogue);

/* Adds a turn for a reply with no legal move. The third such reply in a row clears all the feedback instead.
 * Here and below, `line` comes from answer_first_line. */
void dialogue_reject_illegal(struct dialogue *dialogue, const struct judge_state *state, const char *line);

/* Adds a turn for a legal but wrong move. The critic says who mates before and after the move, and lists the
 * legal moves without this move. Moves rejected earlier are listed again. */
void dialogue_reject_wrong(struct dialogue *dialogue, const struct judge_state *state, const char *line,
                           struct move move, struct mate_status after);

/* Shortens a prompt that is too long for the model. Returns false if there is no turn to drop. */
bool dialogue_drop_oldest_turn(struct dialogue *dialogue);
