/* The value of computation in each position of a stream that lies within a window of plies and clocks. */
#pragma once

#include <stdatomic.h>

#include "engine/voc.h"
#include "stream/filter.h"

struct survey {
    struct voc_meter meter;
    long minimum_ply, maximum_ply;
    double minimum_opponent_clock;
    atomic_long outside; /* 0 at first */
};

/* Adds the measures to each record, as nulls outside the window, and emits the manifest's facts. */
void survey_run(struct survey *survey, struct filter *filter, int jobs);
