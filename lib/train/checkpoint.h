/* A run's folder. Each of these holds the learner's files and state.json, and appears whole or not at all:
 *   checkpoints/step-NNNNNN   with the optimiser's moments
 *   resume                    the same, at the last timed save or interruption
 *   final                     after the last step, without the moments */
#pragma once

#include "train/learner.h"
#include "train/optimizer.h"

enum { CHECKPOINT_VERSION = 1 };

enum save_kind { SAVE_NUMBERED, SAVE_RESUME, SAVE_FINAL };

struct checkpoint {
    char *folder; /* owned; NULL if there is none, and then the rest is zero */
    long step, steps;
    long origin; /* the step of the --resume-from that led here, or 0 */
    struct plan plan;
    char kernels[32];
};

/* Finds where to go on from: `asked` unless it is NULL or the run has gone on from it, else the latest in
 * `out`. Refuses one made with other `settings`, a JSON object. */
bool checkpoint_find(struct checkpoint *found, const char *out, const char *asked, const char *settings,
                     struct error *err);
bool checkpoint_restore(const struct checkpoint *from, struct learner *learner,
                        const struct optimizer *optimizer, struct error *err);

/* What saving needs, the same from step to step. */
struct saver {
    const char *out, *settings;
    struct learner *learner;
    const struct optimizer *optimizer;
    long steps, origin;
    long keep; /* of the numbered ones; 0 for all */
};

bool checkpoint_check_space(const struct saver *saver, long numbered_to_come, struct error *err);
bool checkpoint_save(const struct saver *saver, enum save_kind kind, long step, struct error *err);
