#include "base/progress.h"

#include <time.h>

#include "base/error.h"

double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

struct progress progress_begin(const char *unit)
{
    double now = clock_seconds();
    return (struct progress){unit, now, now};
}

void progress_show(struct progress *progress, long done, double fraction)
{
    double now = clock_seconds();
    if (now - progress->shown < 0.25)
        return;
    progress->shown = now;
    double elapsed = now - progress->began, rate = (double)done / elapsed;
    int digits = rate < 10 ? 2 : 0;
    if (fraction <= 0 || fraction > 1) {
        note_status("%ld %s, %.*f a second", done, progress->unit, digits, rate);
        return;
    }
    long left = (long)(elapsed * (1 - fraction) / fraction);
    note_status("%ld %s, %.*f a second, %.0f%%, %ld:%02ld:%02ld left", done, progress->unit, digits, rate,
                100 * fraction, left / 3600, left / 60 % 60, left % 60);
}
