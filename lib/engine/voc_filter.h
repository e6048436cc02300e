/* The value of computation in each position of a stream that lies within a window of plies and clocks. */
#pragma once

#include <stdatomic.h>

#include "engine/voc.h"
#include "stream/filter.h"

struct voc_filter {
    struct voc_engine meter;
    long minimum_ply, maximum_ply;
    double minimum_opponent_clock;
    atomic_long outside; /* 0 at first */
};

/* Adds the measures to each record, as nulls outside the window, and emits the manifest's facts. */
void voc_filter_run(struct voc_filter *survey, struct filter *filter, int jobs);
