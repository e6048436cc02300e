/* A run's folder. Each of these holds the learner's files and state.json, and appears whole or not at all:
 *   checkpoints/step-NNNNNN   with the optimiser's moments
 *   resume                    the same, at the last timed save or interruption
 *   final                     after the last step, without the moments
 *   best                      the same, at the lowest validation loss, if the run keeps that
 * A run replaces and removes only its own checkpoints, and none to which the user has added a file. */
#pragma once

#include "base/digest.h"
#include "train/optimizer.h"
#include "train/trainable.h"

enum { CHECKPOINT_VERSION = 1 };

enum save_kind { SAVE_NUMBERED, SAVE_RESUME, SAVE_FINAL, SAVE_BEST };

struct checkpoint {
    char *folder; /* owned; NULL if there is none, and then the rest is zero */
    long step, steps;
    struct fingerprint run_id;
    struct train_plan plan;
    char kernels[32];
};

/* Refuses an `out` in which something other than a checkpoint has a name that the run needs. */
bool checkpoint_check_folder(const char *out, bool keeps_best, struct error *err);

/* Is there a run to resume, in `out` or from `other`? If so `state` has a state.json of it, whose settings
 * are not yet checked. The caller frees that either way. */
bool checkpoint_peek(struct json_doc *state, const char *out, const char *other);

/* Finds the latest of those in `out` and `other`, which may be NULL. Refuses one that was made with other
 * `settings`, a JSON object. */
bool checkpoint_find(struct checkpoint *found, const char *out, const char *other, const char *settings,
                     struct error *err);

/* A resumed run keeps its precision: this replaces `asked` by that, and refuses a request for the other. */
bool checkpoint_precision(const struct checkpoint *start, const struct backend *be, int *asked,
                          struct error *err);
bool checkpoint_restore(const struct checkpoint *from, struct trainable *trainable,
                        const struct optimizer *optimizer, struct error *err);

/* What saving needs, the same from step to step. */
struct checkpoint_writer {
    const char *out, *settings;
    struct trainable *trainable;
    const struct optimizer *optimizer;
    struct fingerprint run_id;
    long steps;
    long keep;                /* of the numbered ones; 0 for all */
    const char *earlier_runs; /* a JSON array, as train/lineage.h describes; or NULL */
};

bool checkpoint_check_best(const struct checkpoint_writer *writer,
                           struct error *err); /* refuses that of another run */
bool checkpoint_has_final(const struct checkpoint_writer *writer);
bool checkpoint_check_space(const struct checkpoint_writer *writer, long numbered_to_come, struct error *err);
bool checkpoint_save(const struct checkpoint_writer *writer, enum save_kind kind, long step,
                     struct error *err);
