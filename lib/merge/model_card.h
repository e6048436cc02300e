/* The model card of a merged model: the README.md that the Hugging Face hub shows. It gives the prompt, a
 * Python example, any results, the model's origin and training runs, and the error of merging. */
#pragma once

#include "base/json.h"

/* Appends the model card to `out`. `origin` is the object under MERGED_KEY in config.json. `results` is
 * Markdown from card_metrics_read, or NULL. */
void model_card_write(struct json origin, const char *results, struct str *out);
