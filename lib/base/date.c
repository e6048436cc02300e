#include "base/date.h"

#include <math.h>
#include <string.h>
#include <time.h>

double date_in_years(const char *text)
{
    struct tm date = {.tm_mday = 1};
    size_t length = strlen(text);
    const char *end = strptime(text, length == strlen("YYYY-MM") ? "%Y-%m" : "%Y-%m-%d", &date);
    if (!end || *end || (length != strlen("YYYY-MM") && length != strlen("YYYY-MM-DD")) || text[4] != '-')
        return NAN;
    return 1900 + date.tm_year + (date.tm_mon + (date.tm_mday - 1) / 31.0) / 12;
}

struct timestamp timestamp_now(void)
{
    struct timestamp stamp;
    time_t now = time(NULL);
    strftime(stamp.text, sizeof stamp.text, "%FT%TZ", gmtime_r(&now, &(struct tm){0}));
    return stamp;
}
