/* A reply as the fields of a record. */
#pragma once

#include "player/player.h"

/* Both emit into an open object: who answers; what was said, and the move found in it. The status is
 * REPLY_OK. */
void answerer_emit(const struct player *player, struct str *out);
void attempt_emit(const struct request *request, struct str *out);
void bill_emit(const struct reply *reply, struct str *out); /* a part of that; nothing, but for a service */

/* A game has hundreds of replies, so it keeps only the end of a long one. Returns where that begins. */
size_t reply_tail(const struct reply *reply);
