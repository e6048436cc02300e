/* The model player's special cases for models trained from scratch, the char and board families. These models
 * read only the position, in one fixed encoding, and cannot take other prompts. */
#pragma once

#include "inference/inference_request.h"
#include "model/model.h"
#include "players/model.h"

/* Fails for a char or board model, with a message that it cannot read `what`. */
bool check_reads_text(const struct model *model, const char *what, struct error *err);

/* Fails for a char or board model if a setting would add text to its prompt. */
bool scratch_settings_check(const struct model *model, const struct model_settings *settings,
                            struct error *err);

/* For a board model: writes the generated move token to the reply, in UCI. */
void board_reply_decode(const struct inference_request *ir, struct request *request);

/* For a char model: drops the start of a prompt that would leave no room for a move. The model was trained on
 * windows that start anywhere in the text, so a cut prompt is familiar. */
void truncate_to_window(const struct model *model, struct inference_request *ir);
