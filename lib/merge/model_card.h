/* A merged model's README.md, as the Hugging Face hub shows it. */
#pragma once

#include "base/json.h"

/* `origin` is what config.json has under MERGED_KEY; `results` is Markdown from merge/card_metrics.h, or
 * NULL. */
void model_card_write(struct json origin, const char *results, struct str *out);
