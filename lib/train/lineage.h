/* The training runs that made an adapter. A run that began from another adapter lists that adapter's runs
 * under "earlier_runs" in its state.json, so the history travels with the weights. */
#pragma once

#include "base/emit.h"

#define EARLIER_RUNS "earlier_runs"

/* Reads the state.json in an adapter's folder into `doc`, which the caller frees either way. `state` is left
 * absent if lora-train wrote none there, as in an adapter from PEFT. */
bool lineage_read_state(struct json_doc *doc, struct json *state, const char *folder, struct error *err);

/* Emits the runs up to and including that of `state` into an open array, oldest first. Each is a state.json
 * without its own earlier runs, or null for training of which there is no record. */
void lineage_emit(struct json state, struct str *out);
