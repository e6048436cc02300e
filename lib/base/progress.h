/* A monotonic clock, and the progress line that programs show when stderr is a terminal. */
#pragma once

double clock_seconds(void); /* since an arbitrary start, so only differences are meaningful */

struct progress {
    const char *unit;    /* what is counted, in the plural: "records", "steps", "MB" */
    double began, shown; /* clock_seconds() at the start, and at the last redraw */
};

struct progress progress_begin(const char *unit);

/* Shows the count `done` and its rate. `fraction` is the part of the work that has been completed since
 * progress_begin, or 0 if unknown; it is used to estimate the time left. The line is redrawn at most four
 * times a second, so frequent calls are cheap. */
void progress_show(struct progress *progress, long done, double fraction);
