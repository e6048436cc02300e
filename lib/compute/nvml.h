/* What the driver's management library says of a card. It is loaded at run time, and may be missing. */
#pragma once

#include "base/str.h"

int nvml_gpu_count(void);

/* Samples the card at that PCI address ten times a second, from a thread. NULL if NVML cannot see it. */
struct monitor *monitor_start(const char *bus);
void monitor_stop(struct monitor *monitor);

/* "driver" and "nvml", which are null without a monitor. */
void monitor_emit(struct monitor *monitor, struct str *facts);
