/* A model card's figures, from the JSON that `report` writes. */
#pragma once

#include "base/str.h"

/* Appends a Markdown section for each group of moves, games or training steps. A file with none is refused.
 */
bool card_metrics_read(const char *path, struct str *markdown, struct error *err);
