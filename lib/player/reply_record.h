/* A reply as the fields of a record. */
#pragma once

#include "player/player.h"

/* Both emit into an open object: who answers; what was said, and the move found in it. The status is
 * REPLY_OK. */
void player_identity_emit(const struct player *player, struct str *out);
void reply_emit(const struct request *request, struct str *out);

/* Parts of that. The first emits nothing but for a service, and the second but for an answer that was cut
 * off. */
void api_cost_emit(const struct reply *reply, struct str *out);
void finish_reason_emit(const struct reply *reply, struct str *out);

/* A game has hundreds of replies, so it keeps only the end of a long one. Returns where that begins. */
size_t reply_tail(const struct reply *reply);
