/* How a model is asked and heard, whether it runs here or behind an API. */
#pragma once

#include "players/model.h"

struct prompt_style {
    enum context context;
    struct fingerprint prompt_id;
};

/* Settles the context, and fills in what the player says of its prompt, selection and attempts. `own` tells
 * that the template was saved with the model, or given. The manner must outlive the player. */
bool prompt_style_resolve(struct prompt_style *manner, const struct model_settings *settings,
                          const char *template, bool own, struct player *player, struct error *err);

/* Reports show the name, so it says that the player samples: this appends those words. */
void prompt_style_name(const struct model_settings *settings, struct str *name);

/* For the player's fingerprint: appends whatever is not the default. */
void prompt_style_describe(const struct prompt_style *manner, const struct player *player,
                           struct str *description);

/* Does the model see the board from the other side, so that its answer is to be flipped back? */
bool prompt_style_flips(const struct prompt_style *manner, const char *template,
                        const struct request *request);

/* How many of the game's last moves go before the prompt. */
int prompt_style_plies(const struct prompt_style *manner, const struct request *request);

struct prompt_input prompt_input_of(const struct request *request);
