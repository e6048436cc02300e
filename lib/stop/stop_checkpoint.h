/* stop-train's checkpoint. A killed run resumes from its last finished round, and ends with the same bytes as
 * an uninterrupted run. The checkpoint is a hidden folder beside --out, which exists from the end of the
 * first round until the controller is saved:
 *
 *   journal.jsonl                      the run's settings; then, for each round, its record, the counters,
 *                                      the random generator's state and the positions of PPO's environments
 *   odd.safetensors, even.safetensors  the weights, the best weights so far and Adam's moments, after the
 *                                      latest odd or even round
 *
 * A round's tensors are written before its journal line, and never over those of the round before. The
 * tensors that belong to the journal's last line are therefore always complete. */
#pragma once

#include "stop/stop_trainer.h"
#include "stream/journal.h"

enum { STOP_CHECKPOINT_VERSION = 1 };

/* Zero-initialise this; its fields are private. The caller must lock --out against other runs. */
struct stop_checkpoint {
    char *folder;
    struct str settings;
    struct journal *journal;
};

/* If a checkpoint exists for the trainer's --out, restores the open trainer from it and writes the finished
 * rounds' records again. Fails if the checkpoint was made with other settings or input. Call
 * stop_checkpoint_close even if this fails. */
bool stop_checkpoint_open(struct stop_checkpoint *checkpoint, struct stop_trainer *trainer,
                          struct error *err);
void stop_checkpoint_close(struct stop_checkpoint *checkpoint);

/* Saves the round that the trainer has just finished. `record` is that round's JSON object. */
bool stop_checkpoint_save(struct stop_checkpoint *checkpoint, const struct stop_trainer *trainer,
                          const char *record, struct error *err);

/* Deletes the checkpoint of the output folder `out`, if there is one. */
void stop_checkpoint_remove(const char *out);
