/* The clock, and the progress line that a terminal shows. */
#pragma once

double clock_seconds(void); /* monotonic */

struct progress {
    const char *unit; /* "records", "steps", "MB" */
    double began, shown;
};

struct progress progress_begin(const char *unit);

/* Cheap to call often. `fraction` is the share done of the work since the beginning, or 0 if unknown. */
void progress_show(struct progress *progress, long done, double fraction);
