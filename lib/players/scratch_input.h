/* What the model player does differently with a char or board model, which is shown the position and no more.
 */
#pragma once

#include "inference/inference_request.h"
#include "model/model.h"
#include "players/model.h"

/* Both fail only for those families, over something more that it would be shown. */
bool check_reads_text(const struct model *model, const char *what, struct error *err);
bool scratch_settings_check(const struct model *model, const struct model_settings *settings,
                            struct error *err);

/* The prompt, and the answers of the moves in request->reply.scores. */
void board_request_encode(struct request *request, int moves, struct inference_request *q);
void board_reply_decode(const struct inference_request *q, struct request *request); /* with what it wrote */

/* A char model learned from windows that begin anywhere, so a long prompt can lose its beginning. */
void truncate_to_window(const struct model *model, struct inference_request *q);
