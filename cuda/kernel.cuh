/* What the kernels share: matrices read and written eight elements at a time, and sums across threads.
 * Kernels go in the namespace chesspipe, by which a profiler or a sanitizer can tell them from cuBLAS's. */
#pragma once

#include <cuda_bf16.h>

#include "queue.h"

#define DEVICE __device__ __forceinline__
#define UNROLLED _Pragma("unroll")

constexpr int WARP = 32;
constexpr int PACK = 8; /* elements: one 16-byte load of BF16, or two of F32 */
constexpr int TEAM = 8; /* threads that share a head */
constexpr int FLAT_THREADS = 256;

/* All of it is sized at the launch. */
extern __shared__ float4 shared_memory[];

/* A matrix, as a kernel's argument. */
struct view {
    char *data;
    int rows, cols, stride;
    short bf16;
    short aligned; /* every row, to 16 bytes */

    view() = default;
    __host__ view(mat m)
        : data((char *)m.data), rows(m.rows), cols(m.cols), stride((int)m.stride), bf16(m.type == BF16),
          aligned((uintptr_t)m.data % 16 == 0 && (m.rows == 1 || m.stride * dtype_size(m.type) % 16 == 0))
    {
    }

    DEVICE char *at(int row, int col) const
    {
        return data + ((long)row * stride + col) * (bf16 ? 2 : 4);
    }

    DEVICE float &f32(int row, int col) const
    {
        return ((float *)data)[(long)row * stride + col];
    }

    DEVICE bool wide(int col, int count) const
    {
        return aligned && col % PACK == 0 && count >= PACK;
    }
};

static_assert(sizeof(view) == 24, "a queued argument has no padding");

inline int *ints(mat list)
{
    return (int *)list.data;
}

struct pack {
    float x[PACK];

    DEVICE float &operator[](int i)
    {
        return x[i];
    }

    DEVICE float operator[](int i) const
    {
        return x[i];
    }
};

#define EACH(i) \
    UNROLLED    \
    for (int i = 0; i < PACK; i++)

DEVICE pack pack_of(float4 a, float4 b)
{
    return {{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}};
}

DEVICE float4 half_of(const pack &p, int half)
{
    return make_float4(p[4 * half], p[4 * half + 1], p[4 * half + 2], p[4 * half + 3]);
}

DEVICE unsigned narrow(float x)
{
    return __nv_bfloat16_raw(__float2bfloat16_rn(x)).x;
}

/* A whole pack at a 16-byte boundary. */
DEVICE pack load_wide(const char *at, bool bf16)
{
    if (!bf16)
        return pack_of(((const float4 *)at)[0], ((const float4 *)at)[1]);
    uint4 bits = *(const uint4 *)at;
    unsigned pairs[] = {bits.x, bits.y, bits.z, bits.w};
    pack p;
    EACH (i)
        p[i] = __uint_as_float(i % 2 ? pairs[i / 2] & 0xffff0000 : pairs[i / 2] << 16);
    return p;
}

DEVICE void store_wide(char *at, bool bf16, const pack &p)
{
    if (bf16) {
        *(uint4 *)at = make_uint4(narrow(p[0]) | narrow(p[1]) << 16, narrow(p[2]) | narrow(p[3]) << 16,
                                  narrow(p[4]) | narrow(p[5]) << 16, narrow(p[6]) | narrow(p[7]) << 16);
    } else {
        ((float4 *)at)[0] = half_of(p, 0);
        ((float4 *)at)[1] = half_of(p, 1);
    }
}

/* `count` is how many elements are left from `col` on: any number, of which a pack is taken. The rest read as
 * zeros. */
DEVICE pack load(const view &m, int row, int col, int count)
{
    const char *at = m.at(row, col);
    if (m.wide(col, count))
        return load_wide(at, m.bf16);
    pack p;
    EACH (i)
        p[i] = i >= count ? 0
               : m.bf16   ? __uint_as_float((unsigned)((const uint16_t *)at)[i] << 16)
                          : ((const float *)at)[i];
    return p;
}

DEVICE void store(const view &m, int row, int col, int count, const pack &p)
{
    char *at = m.at(row, col);
    if (m.wide(col, count))
        return store_wide(at, m.bf16, p);
    EACH (i) {
        if (i < count && m.bf16)
            ((uint16_t *)at)[i] = (uint16_t)narrow(p[i]);
        else if (i < count)
            ((float *)at)[i] = p[i];
    }
}

DEVICE float sigmoid(float x)
{
    return 1 / (1 + expf(-x));
}

DEVICE float dot(const pack &a, const pack &b)
{
    float sum = 0;
    EACH (i)
        sum += a[i] * b[i];
    return sum;
}

DEVICE void add(pack &sum, float times, const pack &p)
{
    EACH (i)
        sum[i] += times * p[i];
}

/* No other thread may touch those elements. */
DEVICE void add_to(const view &m, int row, int col, int count, pack p)
{
    add(p, 1, load(m, row, col, count));
    store(m, row, col, count, p);
}

/* A flat kernel has a thread for each pack of a matrix. */
inline grid flat_grid(mat m)
{
    return {(int)CEIL_DIV(m.rows * CEIL_DIV((long)m.cols, PACK), FLAT_THREADS), 1, FLAT_THREADS, 0};
}

struct thread_span {
    int row, col, count; /* the count is 0 for a thread past the end */
};

DEVICE thread_span flat_spot(int rows, int cols)
{
    unsigned packs = CEIL_DIV((unsigned)cols, PACK), index = blockIdx.x * FLAT_THREADS + threadIdx.x;
    int row = (int)(index / packs), col = (int)(index % packs) * PACK;
    return {row, col, row < rows ? cols - col : 0};
}

/* A thread for each element of a matrix. */
inline grid element_grid(int rows, int cols)
{
    return {(int)CEIL_DIV((long)rows * cols, FLAT_THREADS), 1, FLAT_THREADS, 0};
}

DEVICE thread_span element_spot(int rows, int cols)
{
    long index = (long)blockIdx.x * FLAT_THREADS + threadIdx.x;
    return {(int)(index / cols), (int)(index % cols), index / cols < rows};
}

/* Combines a value across each aligned group of WIDTH threads, and gives all of them the same bits. The whole
 * warp must call it. */
template <int WIDTH, class T, class Combine> DEVICE T across(T value, Combine combine)
{
    UNROLLED
    for (int distance = WIDTH / 2; distance; distance /= 2)
        value = combine(value, __shfl_xor_sync(0xffffffff, value, distance));
    return value;
}

template <int WIDTH = TEAM> DEVICE float team_sum(float value)
{
    return across<WIDTH>(value, [](float a, float b) { return a + b; });
}

/* The same across a block, which must be launched with a row_grid. */
template <class T, class Combine> DEVICE T across_block(T value, Combine combine)
{
    T *of_warps = (T *)shared_memory;
    value = across<WARP>(value, combine);
    if (threadIdx.x % WARP == 0)
        of_warps[threadIdx.x / WARP] = value;
    __syncthreads();
    value = of_warps[0];
    for (int warp = 1; warp < (int)blockDim.x / WARP; warp++)
        value = combine(value, of_warps[warp]);
    __syncthreads();
    return value;
}

template <class T> DEVICE T block_sum(T value)
{
    return across_block(value, [](T a, T b) { return a + b; });
}

/* A block for each row, with a thread for each pack as far as they go. */
constexpr int ROW_THREADS = 512;
inline grid row_grid(int rows, int cols)
{
    int warps = MIN(CEIL_DIV(cols, PACK * WARP), ROW_THREADS / WARP);
    return {rows, 1, warps * WARP, warps * (int)sizeof(double)};
}

#define EACH_PACK(col, cols) \
    for (int col = (int)threadIdx.x * PACK; col < (cols); col += (int)blockDim.x * PACK)
