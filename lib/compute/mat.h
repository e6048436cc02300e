/* A typed view of a matrix in a back end's memory. Views are values: slicing one copies no element. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum dtype { F32, BF16, I32 };
#define PRECISION_WORDS "fp32|bf16" /* F32 and BF16, as options spell them */

struct mat {
    void *data; /* NULL in an absent matrix; only the back end may look behind it */
    enum dtype type;
    int rows, cols;
    long stride;     /* elements from one stored row to the next */
    bool transposed; /* the stored rows are this view's columns; only matmul takes such a view */
};

#define NO_MAT ((struct mat){})

static inline size_t dtype_size(enum dtype type)
{
    return type == BF16 ? 2 : 4;
}

static inline size_t mat_bytes(struct mat m)
{
    return (size_t)m.rows * m.cols * dtype_size(m.type);
}

static inline struct mat mat_over(void *data, enum dtype type, int rows, int cols)
{
    return (struct mat){data, type, rows, cols, cols, false};
}

static inline void *mat_at(struct mat m, long row, long col)
{
    long index = m.transposed ? col * m.stride + row : row * m.stride + col;
    return m.data ? (char *)m.data + index * dtype_size(m.type) : NULL;
}

static inline struct mat mat_rows(struct mat m, int first, int count)
{
    return (struct mat){mat_at(m, first, 0), m.type, count, m.cols, m.stride, m.transposed};
}

static inline struct mat mat_cols(struct mat m, int first, int count)
{
    return (struct mat){mat_at(m, 0, first), m.type, m.rows, count, m.stride, m.transposed};
}

static inline struct mat mat_t(struct mat m)
{
    return (struct mat){m.data, m.type, m.cols, m.rows, m.stride, !m.transposed};
}

/* A list as every row of a matrix; such a view is only for a copy's source and a product's addend. */
static inline struct mat mat_repeated(struct mat list, int rows)
{
    return (struct mat){list.data, list.type, rows, list.cols, 0, false};
}

/* Cuts matrices from one allocation. With no base it only counts, so the code that lays memory out is also
 * the code that says how much to ask for. */
struct arena {
    char *base;
    size_t used, size;
};

static inline struct mat arena_mat(struct arena *arena, enum dtype type, int rows, int cols)
{
    struct mat m = mat_over(arena->base ? arena->base + arena->used : NULL, type, rows, cols);
    arena->used += (mat_bytes(m) + 255) / 256 * 256;
    return m;
}
