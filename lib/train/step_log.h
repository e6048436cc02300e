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
    struct tally tally;
    double validation_loss, initial_validation_loss; /* NAN if not measured */
    double rate, gradient_norm, seconds;
};

struct history {
    float least_validation_loss; /* infinite before the first */

    /* Private. */
    const struct learner *learner;
    struct fingerprint run_id;
    struct journal *journal;
    struct filter *filter;
    struct str record;
    double positions, tokens, supervised_tokens, most_supervised_tokens, seconds;
};

#define HISTORY_FILE "journal.jsonl"

/* Refuses a file of that name in `out`, unless it is this program's journal and no other run holds it. */
bool history_check_file(const char *out, struct error *err);

/* Writes the records of the steps up to `done`, and forgets any later ones. Close it whether or not it opens.
 */
bool history_open(struct history *h, const struct saver *run, long done, struct filter *filter,
                  struct error *err);
void history_close(struct history *h);

bool history_add(struct history *h, const struct step *step, struct error *err); /* to the journal */
bool history_sync(struct history *h, struct error *err);
void history_show(struct history *h); /* the record last added, on stdout */
bool history_reader_left(void);       /* if so, history_show will end the process */

void history_emit(const struct history *h, struct str *facts); /* totals and rates, into an open object */
