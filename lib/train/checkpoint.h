/* Saving, finding and restoring the checkpoints in a run's folder. Each checkpoint is a folder that holds the
 * trained weights and state.json, and appears whole or not at all:
 *
 *   checkpoints/step-NNNNNN   with the optimizer's moments
 *   resume                    the same, from the last timed save or interruption
 *   final                     after the last step, without the moments
 *   best                      at the lowest validation loss, without the moments, if the run keeps it
 *
 * A run replaces and removes only its own checkpoints. If the user has added a file to one that must be
 * replaced, that folder is renamed to NAME.kept-N instead. */
#pragma once

#include "base/digest.h"
#include "train/optimizer.h"
#include "train/trainable.h"

enum { CHECKPOINT_VERSION = 1 };

enum save_kind { SAVE_NUMBERED, SAVE_RESUME, SAVE_FINAL, SAVE_BEST };

struct checkpoint {
    char *folder; /* owned; NULL if no checkpoint was found, and then the rest is zero */
    long step, steps;
    struct fingerprint run_id;
    struct train_plan plan;
    char kernels[32];
};

/* Fails if a name that the run needs in `out` is taken by something other than a checkpoint. */
bool checkpoint_check_folder(const char *out, bool keeps_best, struct error *err);

/* Tells whether there is a run to resume, in the run folder `out` or from the checkpoint `other`. If so, it
 * loads one of that run's state.json files into `state`, without checking its settings. The caller frees
 * `state` either way. */
bool checkpoint_peek(struct json_doc *state, const char *out, const char *other);

/* Finds the latest checkpoint among those in `out` and the checkpoint `other`, which may be NULL. Fails if
 * one was made with settings that differ from `settings`, a JSON object. */
bool checkpoint_find(struct checkpoint *found, const char *out, const char *other, const char *settings,
                     struct error *err);

/* A resumed run keeps its precision. This sets *asked to that precision, and fails if the user asked for the
 * other one. */
bool checkpoint_precision(const struct checkpoint *start, const struct backend *be, int *asked,
                          struct error *err);
/* Loads the weights and, unless the run is finished, the optimizer's moments. */
bool checkpoint_restore(const struct checkpoint *from, struct trainable *trainable,
                        const struct optimizer *optimizer, struct error *err);

/* What saving a checkpoint needs. It stays the same from step to step. */
struct checkpoint_writer {
    const char *out, *settings;
    struct trainable *trainable;
    const struct optimizer *optimizer;
    struct fingerprint run_id;
    long steps;
    long keep;                /* how many numbered checkpoints to keep; 0 for all */
    const char *earlier_runs; /* a JSON array, as train/lineage.h describes; or NULL */
};

bool checkpoint_check_best(const struct checkpoint_writer *writer,
                           struct error *err); /* fails on another run's */
bool checkpoint_has_final(const struct checkpoint_writer *writer);

/* Fails unless the disk has room for the checkpoints that are still to be written. */
bool checkpoint_check_space(const struct checkpoint_writer *writer, long numbered_to_come, struct error *err);
bool checkpoint_save(const struct checkpoint_writer *writer, enum save_kind kind, long step,
                     struct error *err);
