/* Dates and times in ISO 8601 form. */
#pragma once

/* Converts YYYY-MM or YYYY-MM-DD to a fractional year, accurately enough for a chart's axis: "2026-07" and
 * "2026-07-01" both give 2026.5. Returns NAN for any other text. */
double date_in_years(const char *text);

struct timestamp {
    char text[24]; /* in UTC: "2026-07-01T12:00:00Z" */
};

struct timestamp timestamp_now(void);
