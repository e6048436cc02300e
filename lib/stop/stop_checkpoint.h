/* What lets a killed stop-train go on from its last finished round, to the same bytes. The checkpoint is a
 * hidden folder beside --out, which exists from the first round until the controller is saved:
 *
 *   journal.jsonl                      the run's settings; then for each round its record, the counters, the
 *                                      random generator and where PPO's environments stand
 *   odd.safetensors, even.safetensors  the weights, the best weights so far and Adam's moments, after the
 *                                      latest round of that parity
 *
 * A round's tensors are written before its line of the journal, so the last line's are always whole. */
#pragma once

#include "stop/stop_trainer.h"
#include "stream/journal.h"

enum { STOP_CHECKPOINT_VERSION = 1 };

struct stop_checkpoint { /* zeroed at first; private. The caller keeps other runs away from the same --out.
                          */
    char *folder;
    struct str settings;
    struct journal *journal;
};

/* If the coach's --out has a checkpoint, this restores an opened coach from it, and writes the records of the
 * finished rounds again. One from other settings or input is refused. Close it either way. */
bool stop_checkpoint_open(struct stop_checkpoint *checkpoint, struct stop_trainer *trainer,
                          struct error *err);
void stop_checkpoint_close(struct stop_checkpoint *checkpoint);

/* `record` is the JSON object of the round that the coach has just finished. */
bool stop_checkpoint_save(struct stop_checkpoint *checkpoint, const struct stop_trainer *trainer,
                          const char *record, struct error *err);

void stop_checkpoint_remove(const char *out);
