/* The GEMM micro-kernel for Intel's AMX. AMX has eight tile registers of 16 rows by 64 bytes, and one
 * instruction multiplies two tiles of BF16 pairs. It reads its operands in the layout of matmul_packing.h. */
#pragma once

#include "compute/kernels/matmul_packing.h"

enum { AMX_SIDE = 32 }; /* one call computes a square of this side, in 2 x 2 tile registers */

#ifdef __AMX_BF16__
#define HAS_AMX true

/* Configures the tile registers. Each thread must call this before amx_multiply. */
static inline void amx_begin(void)
{
    static const struct {
        uint8_t palette, reserved[15];
        uint16_t bytes[16];
        uint8_t rows[16];
    } shapes = {1, {0}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};
    __asm__ volatile("ldtilecfg %0" : : "m"(shapes));
}

/* Adds one K block's product to a square of a task's sums. Registers 0-3 hold the sums, 4-5 hold a, and 6-7
 * hold b. `pitch` is the bytes between rows of a. Both operands must be zero-padded to a multiple of LANES
 * words. */
INLINE void amx_multiply(vec *sums, bool from_zero, const char *rows, long pitch, const vec *panel, int words)
{
    enum { SUMS = BLOCK_COLS * sizeof(float), PANEL = TILE_VECS * sizeof(vec) }; /* strides in bytes */
    vec *lower = sums + BLOCK_COLS;
    __asm__ volatile("" ::: "memory"); /* GCC does not know that a tile's load reads memory */
    if (from_zero) {
        _tile_zero(0);
        _tile_zero(1);
        _tile_zero(2);
        _tile_zero(3);
    } else {
        _tile_loadd(0, sums, SUMS);
        _tile_loadd(1, sums + 1, SUMS);
        _tile_loadd(2, lower, SUMS);
        _tile_loadd(3, lower + 1, SUMS);
    }
    for (long k = 0; k < words; k += LANES) {
        _tile_loadd(4, rows + 4 * k, pitch);
        _tile_stream_loadd(6, panel + k * TILE_VECS, PANEL);
        _tile_dpbf16ps(0, 4, 6);
        _tile_stream_loadd(7, panel + k * TILE_VECS + 1, PANEL);
        _tile_dpbf16ps(1, 4, 7);
        _tile_loadd(5, rows + LANES * pitch + 4 * k, pitch);
        _tile_dpbf16ps(2, 5, 6);
        _tile_dpbf16ps(3, 5, 7);
    }
    _tile_stored(0, sums, SUMS);
    _tile_stored(1, sums + 1, SUMS);
    _tile_stored(2, lower, SUMS);
    _tile_stored(3, lower + 1, SUMS);
}
#else
#define HAS_AMX false
#define amx_begin() ((void)0)
#define amx_multiply(...) ((void)0)
#endif
