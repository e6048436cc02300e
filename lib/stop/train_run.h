/* A whole run of stop-train. */
#pragma once

#include "stop/stop_trainer.h"

/* Fills in what was not given. A failure is a mistake in the options. */
bool schooling_settle(struct coach_settings *settings, struct error *err);

bool schooling_run(const struct coach_settings *settings, struct filter *filter, struct error *err);
