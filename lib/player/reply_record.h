/* Writes a player's reply as the fields of a record. Each function emits into the JSON object that is open in
 * `out`. */
#pragma once

#include "player/player.h"

/* Emits `player`, `player_id`, `selection` and `prompt_id`. */
void player_identity_emit(const struct player *player, struct str *out);

/* Emits the raw text, the move found in it, the latency and the token counts; and outside a game, any scores.
 * The reply's status must be REPLY_OK. */
void reply_emit(const struct request *request, struct str *out);

/* Three parts of reply_emit, for other record layouts. */
void api_cost_emit(const struct reply *reply, struct str *out);      /* only for a hosted model */
void finish_reason_emit(const struct reply *reply, struct str *out); /* only if the reply was cut off */
void value_emit(const struct reply *reply, struct str *out);         /* only for a model with a value head */

/* A game has hundreds of replies, so it keeps only the last 8 KiB of each. Returns the offset in the reply's
 * text at which that part begins. */
size_t reply_tail(const struct reply *reply);
