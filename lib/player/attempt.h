/* A reply as the fields of a record. */
#pragma once

#include "player/player.h"

/* Emits who answered, what was said and the move found in it, into an open object. The status is REPLY_OK. */
void attempt_emit(const struct player *player, const struct request *request, struct str *out);
