#include "player/model.h"

struct player *model_player_open(const struct model_settings *settings, struct error *err)
{
    (void)settings;
    error_set(err, "this build has no model player");
    return NULL;
}
