/* A run's step records. They go to stdout, and to OUT/journal.jsonl, from which a resumed run repeats them.
 * The journal's lock also keeps a second process out of the folder. It has no settings: the checkpoints
 * hold those, so a run that saved nothing leaves the folder free for another. */
#pragma once

#include "stream/filter.h"
#include "stream/journal.h"
#include "train/checkpoint.h"

struct step {
    long number, steps;
    double epoch;
    int positions;
    struct batch_stats stats;
    double validation_loss, initial_validation_loss; /* NAN if not measured */
    double rate, gradient_norm, seconds;
};

struct step_log {
    float least_validation_loss; /* infinite before the first */

    /* Private. */
    const struct trainable *trainable;
    struct fingerprint run_id;
    struct journal *journal;
    struct filter *filter;
    struct str record;
    double positions, tokens, supervised_tokens, max_supervised_tokens, seconds;
};

#define STEP_LOG_FILE "journal.jsonl"

/* Refuses a file of that name in `out`, unless it is this program's journal and no other run holds it. */
bool step_log_check_file(const char *out, struct error *err);

/* Writes the records of the steps up to `done`, and forgets any later ones. Close it whether or not it opens.
 */
bool step_log_open(struct step_log *h, const struct checkpoint_writer *run, long done, struct filter *filter,
                   struct error *err);
void step_log_close(struct step_log *h);

bool step_log_add(struct step_log *h, const struct step *step, struct error *err); /* to the journal */
bool step_log_sync(struct step_log *h, struct error *err);
void step_log_show(struct step_log *h); /* the record last added, on stdout */
bool step_log_reader_left(void);        /* if so, step_log_show will end the process */

void step_log_emit(const struct step_log *h, struct str *facts); /* totals and rates, into an open object */
