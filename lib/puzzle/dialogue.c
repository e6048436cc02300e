#include "puzzle/dialogue.h"

#include <string.h>

#include "puzzle/mate.h"

#define CUE "Move:"

enum { MAX_INVALID = 3 };

static void write_hint(const struct puzzle_position *task, struct str *out)
{
    str_puts(out, task->position.board.turn == WHITE ? "White to move" : "Black to move");
    if (task->mate_moves)
        str_printf(out, " and mate in %ld", task->mate_moves);
    str_puts(out, ".\n");
}

static void forget(struct dialogue *dialogue)
{
    str_clear(&dialogue->feedback);
    dialogue->turns = dialogue->invalid = 0;
    dialogue->remembers = false;
    dialogue->rejected = (struct move){0};
}

void dialogue_begin(struct dialogue *dialogue, const struct puzzle_position *task, bool hint)
{
    struct str *question = &dialogue->question;
    str_clear(question);
    str_puts(question, hint ? "" : "You are a chess engine.\n");
    str_puts(question, "Give the one best move in this chess position, in UCI notation.\n");
    if (hint)
        write_hint(task, question);
    str_printf(question, "FEN: %s\n" CUE, fen_of(&task->position.board).text);
    forget(dialogue);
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

/* Writes the model's turn and begins the critic's, unless the model has only repeated itself. */
static bool begin_turn(struct dialogue *dialogue, const char *line)
{
    if (dialogue->remembers && !strcmp(dialogue->previous.data, line))
        return false;
    dialogue->remembers = true;
    str_clear(&dialogue->previous);
    str_puts(&dialogue->previous, line);
    str_printf(&dialogue->feedback, "%s%s\nCritic: \"%s\" ", *line ? " " : "", line, line);
    return true;
}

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

void dialogue_refuse(struct dialogue *dialogue, const struct judge_state *state, const char *line)
{
    if (++dialogue->invalid == MAX_INVALID) {
        forget(dialogue);
    } else if (begin_turn(dialogue, line)) {
        str_puts(&dialogue->feedback, "is not a legal move.");
        end_turn(dialogue, &state->task->position.board, (struct move){0});
    }
}

static void write_outlook(const char *when, struct mate_status outlook, struct str *out)
{
    str_printf(out, " %s it: ", when);
    if (outlook.who != NOBODY_MATES)
        str_printf(out, "%s in %d.", outlook.who == SOLVER_MATES ? "you mate" : "your opponent mates",
                   outlook.moves);
    else if (outlook.searched)
        str_puts(out, "no forced mate.");
    else
        str_printf(out, "no forced mate within %d moves.", PROVEN_MOVES);
}

void dialogue_reject(struct dialogue *dialogue, const struct judge_state *state, const char *line,
                     struct move move, struct mate_status after)
{
    dialogue->invalid = 0;
    if (!begin_turn(dialogue, line))
        return;
    str_printf(&dialogue->feedback, "plays %s, which is legal but no improvement.", uci_of(move).text);
    write_outlook("Before", state->before, &dialogue->feedback);
    write_outlook("After", after, &dialogue->feedback);
    end_turn(dialogue, &state->task->position.board, move);
}

bool dialogue_shorten(struct dialogue *dialogue)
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
