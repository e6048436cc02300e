/* Calendar dates, as ISO 8601 writes them. */
#pragma once

/* "2026-07" or "2026-07-01" is 2026.5, near enough for a chart; any other text is NAN. */
double date_in_years(const char *text);

struct timestamp {
    char text[24]; /* "2026-07-01T12:00:00Z" */
};

struct timestamp timestamp_now(void);
