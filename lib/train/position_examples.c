#include "train/position_examples.h"

#include <math.h>

#include "base/memory.h"
#include "text/board_encoding.h"
#include "text/char_encoding.h"
#include "text/value_encoding.h"

struct reader {
    enum target target;
    bool reads_values;
    struct token_record tokens;
    struct str text;
};

static void encode_board(struct token_record *tokens, const struct board *board,
                         const struct scored_moves *moves)
{
    tokens->prompt.count = tokens->answer_ids.count = 0;
    tokens->answer_count = moves->count;
    board_encode(board, &tokens->prompt);
    for (int i = 0; i < moves->count; i++) {
        tokens->answers[i] = (struct answer){.score_cp = moves->moves[i].score_cp, .first = i, .length = 1};
        token_ids_add(&tokens->answer_ids, move_token(board, moves->moves[i].move));
    }
}

static bool take(struct dataset *data, enum split split, struct record *record, void *context)
{
    struct reader *r = context;
    struct position position;
    struct scored_moves moves;
    double score_cp = NAN;
    if (!position_read(record, &position) || !position_target(record, &position, r->target, &moves) ||
        (r->reads_values && !position_score(record, &position, &score_cp)))
        return false;
    if (data->window) {
        char_encode(&position.board, moves.moves[0].move, &r->text);
        dataset_add_text(data, split, &r->text);
    } else {
        encode_board(&r->tokens, &position.board, &moves);
        dataset_add(data, split, &r->tokens, isnan(score_cp) ? NAN : (float)value_of_score(score_cp));
    }
    return true;
}

bool position_examples_read(struct dataset *data, struct filter *filter, const struct model *model,
                            enum target target, const char *folder, struct error *err)
{
    struct reader reader = {target, .reads_values = model->config.value_bins};
    data->template = xstrdup(model->source.template);
    data->window = model->config.input == INPUT_CHARS ? model->config.max_seq_len : 0;
    bool ok = dataset_read(data, filter, folder, take, &reader, err);
    token_record_free(&reader.tokens);
    str_free(&reader.text);
    return ok;
}
