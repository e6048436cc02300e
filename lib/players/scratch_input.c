#include "players/scratch_input.h"

#include <string.h>

#include "base/memory.h"
#include "chess/notation.h"
#include "text/board_encoding.h"

bool check_reads_text(const struct model *model, const char *what, struct error *err)
{
    return model->config.input == INPUT_TEXT || fail(err, "%s is a %s model, which cannot read %s",
                                                     model->source.name, model->config.family, what);
}

bool scratch_settings_check(const struct model *model, const struct model_settings *s, struct error *err)
{
    const char *refused = s->chat                                     ? "--chat"
                          : s->context == CONTEXT_FEN_PGN             ? "the context fen-pgn"
                          : s->context == CONTEXT_ARENA               ? "the context arena"
                          : s->selection == SELECTION_RETRY_WITH_LIST ? "a list of moves"
                          : s->prompt                                 ? "--prompt"
                                                                      : NULL;
    return !refused || check_reads_text(model, refused, err);
}

void board_request_encode(struct request *request, int moves, struct inference_request *q)
{
    q->max_new_tokens = 1;
    q->prompt.count = q->answers.count = q->ends.count = 0;
    board_encode(&request->board, &q->prompt);
    str_puts(&request->reply.prompt, fen_of(&request->board).text);
    for (int i = 0; i < moves; i++) {
        token_ids_add(&q->answers, move_token(&request->board, request->reply.scores[i].move));
        token_ids_add(&q->ends, i + 1);
    }
}

void board_reply_decode(const struct inference_request *q, struct request *request)
{
    str_puts(&request->reply.text, uci_of(token_move(&request->board, q->written.ids[0])).text);
    request->reply.output_tokens = 1;
}

void truncate_to_window(const struct model *model, struct inference_request *q)
{
    int longest = (int)strlen(" e7e8q\n"), excess = q->prompt.count + longest - model->config.max_seq_len;
    q->max_new_tokens = MIN(q->max_new_tokens, longest);
    if (excess > 0)
        memmove(q->prompt.ids, q->prompt.ids + excess, (q->prompt.count -= excess) * sizeof(int));
}
