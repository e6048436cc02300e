#include "compute/backend.h"

#include <stdint.h>

#include "base/emit.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/ordered.h"
#include "compute/cpu.h"

struct backend *backend_open(int device, int threads, struct error *err)
{
    if (device == DEVICE_CUDA) {
        error_set(err, "--device cuda: this build has no CUDA back end");
        return NULL;
    }
    return cpu_open(getenv("CHESSPIPE_KERNELS"), threads ? threads : processor_count(), err);
}

void backend_close(struct backend *be)
{
    if (be)
        be->close(be);
}

bool backend_allocate(struct backend *be, struct arena *arena, struct error *err)
{
    size_t bytes = MAX(arena->used, 1);
    *arena = (struct arena){be->allocate(bytes), .size = bytes};
    if (!arena->base)
        return fail(err, "out of memory: cannot have %zu MiB more", CEIL_DIV(bytes, 1 << 20));
    be->allocated += bytes;
    return true;
}

void backend_release(struct backend *be, struct arena *arena)
{
    if (arena->base) {
        be->release(arena->base, arena->size);
        be->allocated -= arena->size;
    }
    *arena = (struct arena){0};
}

size_t backend_limit(const struct backend *be, size_t asked)
{
    return asked ? asked : be->allocated + MIN(be->available(), SIZE_MAX / 2);
}

void backend_announce(const struct backend *be, enum dtype precision)
{
    note("using %s (%s kernels, %d thread%s) in %s", be->processor, be->kernels, be->threads,
         be->threads == 1 ? "" : "s", precision == BF16 ? "bf16" : "fp32");
}

void backend_emit(const struct backend *be, enum dtype precision, struct str *facts)
{
    emit_open(facts, "device", '{');
    emit_choice(facts, "name", DEVICE_WORDS, be->device);
    emit_string(facts, "processor", be->processor);
    emit_string(facts, "kernels", be->kernels);
    emit_long(facts, "threads", be->threads);
    emit_choice(facts, "precision", PRECISION_WORDS, precision);
    emit_long(facts, "peak_memory_bytes", (long)be->peak());
    emit_close(facts, '}');
}
