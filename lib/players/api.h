/* A hosted model as a player. Each worker thread writes a prompt and sends it through api/api_client.h. */
#pragma once

#include "api/settings.h"
#include "players/model.h"

/* `model_settings` supplies the prompt, context, selection, extraction, strikes and sampling. The player
 * borrows both settings, and fills in the defaults of `settings` that depend on the host. */
struct player *api_player_open(struct api_settings *settings, const struct model_settings *model_settings,
                               struct error *err);

/* True if the settings, and the replies so far, show that this player's requests cost nothing. */
bool api_player_is_free(struct player *player);
