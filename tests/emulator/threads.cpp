/* A fibre for each thread of a block, with barriers, shuffles and shared memory. */
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "emulator.h"

dim3 threadIdx, blockIdx, blockDim, gridDim;
float4 shared_memory[(64 << 10) / sizeof(float4)];

namespace
{

constexpr unsigned WARP = 32;
constexpr size_t STACK_BYTES = 256 << 10;
enum state { AT_SHUFFLE, AT_BARRIER, DONE };

/* A caller must assume the worst of these: they return with other registers. */
#define SWITCHES __attribute__((noipa)) // NOLINT(clang-diagnostic-unknown-attributes): GCC's

using place = void *[5];
struct fibre {
    place resume;
    bool started;
    enum state state;
    int detail; /* a barrier's line, or a shuffle's distance */
    uint64_t given, taken;
};

fibre fibres[1024];
place scheduler;
const work *kernel;
bool backward;

/* swapcontext makes two system calls, and there are millions of switches. */
SWITCHES void go_to(place to)
{
    __builtin_longjmp(to, 1);
}

SWITCHES void change(place from, place to)
{
    if (!__builtin_setjmp(from))
        go_to(to);
}

void stop(state why, int detail)
{
    fibre &self = fibres[threadIdx.x];
    self.state = why, self.detail = detail;
    change(self.resume, scheduler);
}

void live()
{
    for (;; stop(DONE, 0))
        (*kernel)();
}

/* The stacks are staggered, or their tops would all want the same few lines of the cache. */
SWITCHES void start(unsigned thread)
{
    static ucontext_t context;
    getcontext(&context);
    void *stack = mmap(nullptr, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    context.uc_stack = {stack, 0, STACK_BYTES - thread % 61 * 832};
    makecontext(&context, live, 0);
    fibres[thread].started = true;
    if (!__builtin_setjmp(scheduler))
        setcontext(&context);
}

unsigned in_turn(unsigned index, unsigned count)
{
    return backward ? count - 1 - index : index;
}

bool all_alike(const fibre *group, unsigned count)
{
    return std::all_of(group, group + count,
                       [&](const fibre &f) { return f.state == group->state && f.detail == group->detail; });
}

/* Until it reaches a barrier or its end. */
void run_warp(unsigned first)
{
    for (fibre *lanes = fibres + first;;) {
        for (unsigned i = 0; i < WARP; i++) {
            threadIdx.x = first + in_turn(i, WARP);
            fibres[threadIdx.x].started ? change(scheduler, fibres[threadIdx.x].resume) : start(threadIdx.x);
        }
        require(all_alike(lanes, WARP), "only part of a warp reaches a shuffle or a barrier");
        if (lanes->state != AT_SHUFFLE)
            return;
        for (unsigned lane = 0; lane < WARP; lane++)
            lanes[lane].taken = lanes[lane ^ lanes->detail].given;
    }
}

void run_block()
{
    do {
        for (unsigned warp = 0; warp < blockDim.x / WARP; warp++)
            run_warp(in_turn(warp, blockDim.x / WARP) * WARP);
        require(all_alike(fibres, blockDim.x), "only part of a block reaches a barrier");
    } while (fibres->state != DONE);
}

} // namespace

void __syncthreads(int line)
{
    stop(AT_BARRIER, line);
}

uint64_t emulate_shuffle(unsigned mask, uint64_t bits, int distance)
{
    if (mask != 0xffffffff || (unsigned)distance >= WARP)
        require(false, "a shuffle that is not emulated");
    fibres[threadIdx.x].given = bits;
    stop(AT_SHUFFLE, distance);
    return fibres[threadIdx.x].taken;
}

void run_grid(const cudaLaunchConfig_t &config, const work &thread)
{
    static bool blocks_backward = faulty("other-order");
    kernel = &thread;
    gridDim = config.gridDim, blockDim = config.blockDim, threadIdx = {0, 0, 0};
    size_t shared = config.dynamicSmemBytes, blocks = (size_t)gridDim.x * gridDim.y;
    __asan_poison_memory_region(shared_memory, sizeof shared_memory);
    __asan_unpoison_memory_region(shared_memory, shared);
    blocks_backward = !blocks_backward;
    for (size_t i = 0; i < blocks; i++) {
        size_t block = blocks_backward ? blocks - 1 - i : i;
        blockIdx = dim3(block % gridDim.x, block / gridDim.x, 0);
        backward = blocks_backward != block % 2;
        memset(shared_memory, 0xff, shared);
        run_block();
    }
}
