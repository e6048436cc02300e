#include "puzzle/dialogue.h"

#include <string.h>

#include "puzzle/mate.h"

#define CUE "Move:"

enum { MAX_ILLEGAL_STREAK = 3 };

static void write_hint(const struct puzzle_position *puzzle, struct str *out)
{
    str_puts(out, puzzle->position.board.turn == WHITE ? "White to move" : "Black to move");
    if (puzzle->mate_moves)
        str_printf(out, " and mate in %ld", puzzle->mate_moves);
    str_puts(out, ".\n");
}

static void clear_feedback(struct dialogue *dialogue)
{
    str_clear(&dialogue->feedback);
    dialogue->turns = dialogue->illegal_streak = 0;
    dialogue->has_previous = false;
    dialogue->rejected = (struct move){0};
}

void dialogue_begin(struct dialogue *dialogue, const struct puzzle_position *puzzle, bool hint)
{
    struct str *question = &dialogue->question;
    str_clear(question);
    str_puts(question, hint ? "" : "You are a chess engine.\n");
    str_puts(question, "Give the one best move in this chess position, in UCI notation.\n");
    if (hint)
        write_hint(puzzle, question);
    str_printf(question, "FEN: %s\n" CUE, fen_of(&puzzle->position.board).text);
    clear_feedback(dialogue);
}

void dialogue_free(struct dialogue *dialogue)
{
    str_free(&dialogue->question);
    str_free(&dialogue->feedback);
    str_free(&dialogue->previous);
    str_free(&dialogue->prompt);
}

const char *dialogue_prompt(struct dialogue *dialogue)
{
    str_clear(&dialogue->prompt);
    str_printf(&dialogue->prompt, "%s%s", dialogue->question.data, dialogue->feedback.data);
    return dialogue->prompt.data;
}

/* Appends the model's reply and the start of the critic's line. Returns false, and appends nothing, if the
 * reply repeats the previous reply. */
static bool begin_turn(struct dialogue *dialogue, const char *line)
{
    if (dialogue->has_previous && !strcmp(dialogue->previous.data, line))
        return false;
    dialogue->has_previous = true;
    str_clear(&dialogue->previous);
    str_puts(&dialogue->previous, line);
    str_printf(&dialogue->feedback, "%s%s\nCritic: \"%s\" ", *line ? " " : "", line, line);
    return true;
}

/* Appends the legal moves, except `rejected`, and the cue for the next reply. */
static void end_turn(struct dialogue *dialogue, const struct board *board, struct move rejected)
{
    struct str *out = &dialogue->feedback;
    struct move_list legal;
    legal_moves(board, &legal);
    str_puts(out, " Choose from:");
    for (int i = 0; i < legal.count; i++)
        if (!same_move(legal.moves[i], rejected))
            str_printf(out, " %s", uci_of(legal.moves[i]).text);
    str_puts(out, "\n" CUE);
    dialogue->rejected = rejected;
    dialogue->turns++;
}

void dialogue_reject_illegal(struct dialogue *dialogue, const struct judge_state *state, const char *line)
{
    if (++dialogue->illegal_streak == MAX_ILLEGAL_STREAK) {
        clear_feedback(dialogue);
    } else if (begin_turn(dialogue, line)) {
        str_puts(&dialogue->feedback, "is not a legal move.");
        end_turn(dialogue, &state->puzzle->position.board, (struct move){0});
    }
}

static void write_mate_status(const char *when, struct mate_status mate, struct str *out)
{
    str_printf(out, " %s it: ", when);
    if (mate.who != NOBODY_MATES)
        str_printf(out, "%s in %d.", mate.who == SOLVER_MATES ? "you mate" : "your opponent mates",
                   mate.moves);
    else if (mate.searched)
        str_puts(out, "no forced mate.");
    else
        str_printf(out, "no forced mate within %d moves.", PROVEN_MOVES);
}

void dialogue_reject_wrong(struct dialogue *dialogue, const struct judge_state *state, const char *line,
                           struct move move, struct mate_status after)
{
    dialogue->illegal_streak = 0;
    if (!begin_turn(dialogue, line))
        return;
    str_printf(&dialogue->feedback, "plays %s, which is legal but no improvement.", uci_of(move).text);
    write_mate_status("Before", state->before, &dialogue->feedback);
    write_mate_status("After", after, &dialogue->feedback);
    end_turn(dialogue, &state->puzzle->position.board, move);
}

bool dialogue_drop_oldest_turn(struct dialogue *dialogue)
{
    if (!dialogue->turns)
        return false;
    struct str *feedback = &dialogue->feedback;
    const char *rest = strstr(feedback->data, "\n" CUE) + strlen("\n" CUE);
    feedback->length = strlen(rest);
    memmove(feedback->data, rest, feedback->length + 1);
    dialogue->turns--;
    return true;
}
