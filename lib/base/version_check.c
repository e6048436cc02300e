#include "base/version_check.h"

bool version_check(const char *name, long found, long newest, struct error *err)
{
    if (found < 1)
        return fail(err, "%s %ld is not a version", name, found);
    return found <= newest || fail(err, "%s %ld needs a newer chesspipe", name, found);
}
