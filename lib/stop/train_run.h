/* The body of stop-train: loads the episodes, trains a controller (stop/stop_trainer.h) and saves it. */
#pragma once

#include "stop/stop_trainer.h"

/* Fills in the defaults that depend on the method, and checks that the options fit together. A failure is a
 * usage error. */
bool stop_train_apply_defaults(struct stop_trainer_settings *settings, struct error *err);

/* Trains on the CPU, and writes a record for each round. If settings->out is set, saves the best round's
 * controller there. Test episodes are never loaded. */
bool stop_train_run(const struct stop_trainer_settings *settings, struct filter *filter, struct error *err);
