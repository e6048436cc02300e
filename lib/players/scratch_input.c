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

void board_reply_decode(const struct inference_request *ir, struct request *request)
{
    str_puts(&request->reply.text, uci_of(token_move(&request->board, ir->generated.ids[0])).text);
    request->reply.output_tokens = 1;
}

void truncate_to_window(const struct model *model, struct inference_request *ir)
{
    int longest = (int)strlen(" e7e8q\n"), excess = ir->prompt.count + longest - model->config.max_seq_len;
    ir->max_new_tokens = MIN(ir->max_new_tokens, longest);
    if (excess > 0)
        memmove(ir->prompt.ids, ir->prompt.ids + excess, (ir->prompt.count -= excess) * sizeof(int));
}
