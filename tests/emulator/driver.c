/* A mock of the NVIDIA driver's two libraries. libcuda only has to exist. NVML reports one GPU, whose
 * utilisation and memory use are high in the first sample and lower afterwards. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int gpu, samples;

int nvmlInit_v2(void)
{
    return 0;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    const char *fault = getenv("EMULATED_FAULT");
    *count = !fault || strcmp(fault, "no-gpu") != 0;
    return 0;
}

int nvmlSystemGetDriverVersion(char *version, unsigned length)
{
    snprintf(version, length, "emulated");
    return 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *bus, void **handle)
{
    *handle = &gpu;
    return strcmp(bus, "0000:01:00.0");
}

int nvmlDeviceGetUtilizationRates(void *handle, unsigned compute_and_memory[2])
{
    compute_and_memory[0] = ++samples == 1 ? 90 : 30;
    compute_and_memory[1] = 5;
    return handle != &gpu;
}

int nvmlDeviceGetMemoryInfo(void *handle, unsigned long long total_free_used[3])
{
    total_free_used[0] = 8ULL << 30;
    total_free_used[2] = samples == 1 ? 3ULL << 30 : 1ULL << 30;
    total_free_used[1] = total_free_used[0] - total_free_used[2];
    return handle != &gpu;
}
