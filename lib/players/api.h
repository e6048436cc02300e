/* A model behind an API as a player. Its requests go out on threads of their own. */
#pragma once

#include "api/settings.h"
#include "players/model.h"

/* Of `manner` it heeds the prompt, context, selection, extraction, strikes and sampling. Both settings
 * outlive the player. */
struct player *api_player_open(struct api_settings *settings, const struct model_settings *manner,
                               struct error *err);

bool api_player_is_free(struct player *player); /* for all that is known so far */
