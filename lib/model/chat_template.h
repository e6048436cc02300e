/* A model's own chat template, from chat_template.jinja or else tokenizer_config.json. */
#pragma once

#include "model/model.h"
#include "text/prompt.h"

// clang-format off
#define OPT_CHAT(p) OPT_FLAG("chat", p, "put the prompt in the model's chat template")
// clang-format on

/* Replaces *template, which the caller frees, with itself in the frame of text/chat.h, unless it is in that
 * frame already. Fails, naming the model, if its template is not one that we support. */
bool model_apply_chat_template(struct model *model, char **template, struct error *err);

/* It borrows both. Its answers end with the model's first end id, or in a chat with the one that ends a turn.
 */
struct prompt_encoder model_prompt_encoder(const struct model *model, const char *template);

bool model_ends_turns(const struct model *model); /* one of its end ids ends a turn of a chat that we know */
