/* Checks a stored format's version. Versions count from 1, and every earlier version stays readable. */
#pragma once

#include "base/error.h"

/* Fails unless `found` is from 1 to `newest`. `name` is the version's key, such as "checkpoint_version". The
 * caller decides what a missing key means, and puts the file's name before the message. */
bool version_check(const char *name, long found, long newest, struct error *err);
