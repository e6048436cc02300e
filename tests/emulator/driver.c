/* Stands in for the driver's two libraries: libcuda need only exist, and NVML tells of one card, busy at
 * first. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int card, samples;

int nvmlInit_v2(void)
{
    return 0;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    const char *fault = getenv("EMULATED_FAULT");
    *count = !fault || strcmp(fault, "no-card") != 0;
    return 0;
}

int nvmlSystemGetDriverVersion(char *version, unsigned length)
{
    snprintf(version, length, "emulated");
    return 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *bus, void **handle)
{
    *handle = &card;
    return strcmp(bus, "0000:01:00.0");
}

int nvmlDeviceGetUtilizationRates(void *handle, unsigned compute_and_memory[2])
{
    compute_and_memory[0] = ++samples == 1 ? 90 : 30;
    compute_and_memory[1] = 5;
    return handle != &card;
}

int nvmlDeviceGetMemoryInfo(void *handle, unsigned long long total_free_used[3])
{
    total_free_used[0] = 8ULL << 30;
    total_free_used[2] = samples == 1 ? 3ULL << 30 : 1ULL << 30;
    total_free_used[1] = total_free_used[0] - total_free_used[2];
    return handle != &card;
}
