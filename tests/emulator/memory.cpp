/* Emulated device memory and pinned host memory. Each device allocation is a separate mapping with a poisoned
 * red zone at each end, and is inaccessible except while the stream runs. */
#include <map>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include "emulator.h"

namespace
{

constexpr size_t RED_ZONE = 1 << 16;
using regions = std::map<const char *, size_t>;
regions device, pinned;
size_t used;

size_t mapped_size(size_t bytes)
{
    return (bytes / RED_ZONE + 3) * RED_ZONE;
}

bool within(const regions &all, const void *memory, size_t bytes)
{
    auto after = all.upper_bound((const char *)memory);
    return after != all.begin() &&
           (const char *)memory + bytes <= std::prev(after)->first + std::prev(after)->second;
}

} // namespace

void require_device(const void *memory, size_t bytes, const char *what)
{
    require(within(device, memory, bytes), "%s: %zu bytes at %p are not device memory", what, bytes, memory);
}

bool is_pinned(const void *memory)
{
    return within(pinned, memory, 1);
}

bool is_host_pointer(uint64_t word)
{
    void *pointer = __builtin_bit_cast(void *, word), *begin = nullptr;
    size_t size = 0;
    if (word >> 32 == 0 || word >> 47 || within(device, pointer, 0))
        return false;
    const char *kind = __asan_locate_address(pointer, nullptr, 0, &begin, &size);
    return !strcmp(kind, "stack") || word - (uint64_t)begin < size;
}

void open_device_memory(bool open)
{
    for (auto [memory, bytes] : device)
        mprotect((char *)memory - RED_ZONE, mapped_size(bytes), open ? PROT_READ | PROT_WRITE : PROT_NONE);
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total)
{
    *total = (size_t)setting("EMULATED_FREE", 8192) << 20;
    *free = *total - std::min(*total, used);
    return stream_failure();
}

cudaError_t cudaMalloc(void **memory, size_t bytes)
{
    require_no_capture("an allocation");
    trace("allocate");
    if (stream_failure())
        return stream_failure();
    if ((double)(used + bytes) > 1024 * setting("EMULATED_ROOM", 1024 * setting("EMULATED_FREE", 8192)))
        return cudaErrorMemoryAllocation;
    size_t size = mapped_size(bytes);
    char *mapped = (char *)mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(mapped != MAP_FAILED, "the host is out of memory");
    *memory = memset(mapped + RED_ZONE, 0xff, bytes);
    __asan_poison_memory_region(mapped, RED_ZONE);
    __asan_poison_memory_region(mapped + RED_ZONE + bytes, size - RED_ZONE - bytes);
    mprotect(mapped, size, PROT_NONE);
    device[mapped + RED_ZONE] = bytes;
    used += bytes;
    return cudaSuccess;
}

cudaError_t cudaFree(void *memory)
{
    auto found = device.find((char *)memory);
    require(found != device.end(), "freeing %p, which was not allocated", memory);
    drain();
    __asan_unpoison_memory_region((char *)memory - RED_ZONE, mapped_size(found->second));
    munmap((char *)memory - RED_ZONE, mapped_size(found->second));
    used -= found->second;
    device.erase(found);
    return cudaSuccess;
}

cudaError_t cudaMallocHost(void **memory, size_t bytes)
{
    require_no_capture("an allocation");
    trace("allocate");
    pinned[(char *)(*memory = malloc(bytes))] = bytes;
    return cudaSuccess;
}

cudaError_t cudaFreeHost(void *memory)
{
    require(pinned.erase((char *)memory), "freeing %p, which was not pinned", memory);
    free(memory);
    return cudaSuccess;
}
