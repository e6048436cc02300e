/* A whole run of stop-train. */
#pragma once

#include "stop/stop_trainer.h"

/* Fills in what was not given. A failure is a mistake in the options. */
bool stop_train_apply_defaults(struct stop_trainer_settings *settings, struct error *err);

bool stop_train_run(const struct stop_trainer_settings *settings, struct filter *filter, struct error *err);
