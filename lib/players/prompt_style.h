/* Prompt and move-extraction settings, shared by local models and hosted models. */
#pragma once

#include "players/model.h"

struct prompt_style {
    enum context context;
    struct fingerprint prompt_id; /* a hash of the template, or of the arena prompt's version */
};

/* Chooses the context, and fills in the player's fields for its prompt, selection, extraction and attempts.
 * `has_own_prompt` says that `template` was saved with the model or given by the user, and is not the
 * default. The player points into `style`, which must outlive it. Fails on settings that contradict each
 * other. */
bool prompt_style_resolve(struct prompt_style *style, const struct model_settings *settings,
                          const char *template, bool has_own_prompt, struct player *player,
                          struct error *err);

/* Appends any temperature and top-k to a player's name, so that reports show that the player samples. */
void prompt_style_append_name(const struct model_settings *settings, struct str *name);

/* Appends the settings that differ from their defaults to the text that is hashed into the player's id. */
void prompt_style_describe(const struct prompt_style *style, const struct player *player,
                           struct str *description);

/* Tells whether the request's prompt comes from the template, and not from the caller or the arena. */
bool prompt_style_uses_template(const struct prompt_style *style, const struct request *request);

/* True if the prompt shows Black's position flipped, as White's. The ranks in the answer must then be flipped
 * back. */
bool prompt_style_is_flipped(const struct prompt_style *style, const char *template,
                             const struct request *request);

/* The number of moves to show before the prompt: all since the opening under CONTEXT_FEN_PGN, else 0. */
int prompt_style_history_plies(const struct prompt_style *style, const struct request *request);

/* The position and recent moves with which a template is filled in. */
struct prompt_input prompt_input_of(const struct request *request);
