/* Detecting a GPU that has no driver, from a mock of /sys/bus/pci/devices. */
#include "compute/gpu_backend.h"
#include "base/file.h"
#include "base/memory.h"
#include "check.h"

static void add_device(const char *bus, const char *address, const char *alias)
{
    struct error err = {0};
    char *folder = xformat("%s/%s", bus, address), *path = xformat("%s/modalias", folder);
    REQUIRE(folder_create(folder, &err) && file_write(path, alias, strlen(alias), &err), err);
    free(folder);
    free(path);
}

static void only_an_nvidia_display_controller_is_a_gpu(void)
{
    char bus[] = "/tmp/chesspipe-XXXXXX";
    CHECK(mkdtemp(bus) && !gpu_on_bus(bus));
    /* Intel's GPU, and NVIDIA's audio device. */
    add_device(bus, "0000:00:02.0", "pci:v00008086d00009A49sv00001028sd00000A5Cbc03sc00i00\n");
    add_device(bus, "0000:01:00.1", "pci:v000010DEd0000228Bsv00001043sd000087C6bc04sc03i00\n");
    CHECK(!gpu_on_bus(bus));
    add_device(bus, "0000:01:00.0", "pci:v000010DEd00002486sv00001043sd000087C6bc03sc00i00\n");
    CHECK(gpu_on_bus(bus));
    CHECK(folder_remove(bus, &(struct error){0}));
}

int main(void)
{
    RUN(only_an_nvidia_display_controller_is_a_gpu);
    return tests_status();
}
