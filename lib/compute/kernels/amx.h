/* Intel's matrix unit, AMX. It has eight registers of 16 vectors each, and multiplies two of them at a
 * stroke. It takes its factors just as packing.h lays them out. */
#pragma once

#include "compute/kernels/matmul_packing.h"

enum { AMX_SIDE = 32 }; /* of a square of the result: four registers of sums, and two for each factor */

#ifdef __AMX_BF16__
#define HAS_AMX true

/* Each thread shapes its own registers. */
static inline void amx_begin(void)
{
    static const struct {
        uint8_t palette, reserved[15];
        uint16_t bytes[16];
        uint8_t rows[16];
    } shapes = {1, {0}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};
    __asm__ volatile("ldtilecfg %0" : : "m"(shapes));
}

/* Adds to a square of a task's sums. Both factors are zero from their last word to the end of its vector. */
INLINE void amx_multiply(vec *sums, bool fresh, const char *rows, long pitch, const vec *panel, int words)
{
    enum { SUMS = BLOCK_COLS * sizeof(float), PANEL = TILE_VECS * sizeof(vec) }; /* from row to row */
    vec *lower = sums + BLOCK_COLS;
    __asm__ volatile("" ::: "memory"); /* GCC does not know that a tile's load reads memory */
    if (fresh) {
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
