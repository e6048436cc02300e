/* The work of sf-voc: adds the measures of engine/voc.h to each record. A position is measured only if it is
 * unfinished and lies in the window given by the limits on its ply and on the opponent's clock. */
#pragma once

#include <stdatomic.h>

#include "engine/voc.h"
#include "stream/filter.h"

struct voc_filter {
    struct voc_engine engine;
    long minimum_ply, maximum_ply;
    double minimum_opponent_clock; /* in seconds */
    atomic_long outside;           /* the number of positions not measured; must start as 0 */
};

/* Writes every record, with null measures outside the window. Adds the settings and counts to the
 * manifest. */
void voc_filter_run(struct voc_filter *voc_filter, struct filter *filter, int jobs);
