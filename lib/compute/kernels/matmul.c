/* The matrix product. Weights exist once, as their file stores them, and serve both directions.
 *
 * A task owns a block of the result. It packs a panel of b, small enough for the second-level cache, and runs
 * its rows of a past it, in place, a tile at a time. The unit of depth is a 32-bit word: one float, or two
 * BF16 numbers. Every element is summed in order of depth, so the cut into tasks changes no bit. */
#include "compute/kernels/kernels.h"

enum {
    TILE_ROWS = 6,
    TILE_VECS = REGISTERS / 8, /* 24 of 32 registers hold sums, or 12 of 16 */
    TILE_COLS = TILE_VECS * LANES,
    BLOCK_ROWS = 128 * TILE_ROWS,
    BLOCK_COLS = 128,
    DEPTH = LANES == 16 ? 512 : 256, /* words */
};

struct scratch {
    vec panel[BLOCK_COLS / TILE_COLS][DEPTH + 1][TILE_VECS]; /* the extra word staggers cache sets */
    vec sums[BLOCK_ROWS][BLOCK_COLS / LANES];
    float tile[TILE_ROWS][DEPTH]; /* rows of a, when they cannot be read in place */
};
_Static_assert(sizeof(struct scratch) <= CPU_SCRATCH, "a thread's scratch is too small");

INLINE vec *panel_at(struct scratch *s, size_t word, size_t col)
{
    return &s->panel[col / TILE_COLS][word][col % TILE_COLS / LANES];
}

INLINE vec load_pairs(struct row row, int at)
{
    vec words;
    if (row.type == BF16 && at + 2 * LANES <= row.length)
        return memcpy(&words, row.data + 2 * at, sizeof words), words;
    hvec halves[2] = {narrow(load(row, at)), narrow(load(row, at + LANES))};
    return memcpy(&words, halves, sizeof words), words;
}

/* Packs a b whose stored rows run along the depth, as a weight's do going forward. */
INLINE void pack_transposed(struct scratch *s, struct mat b, bool pairs)
{
    int step = pairs ? 2 * LANES : LANES;
    for (int col = 0; col < b.cols; col += LANES)
        for (int k = 0, word = 0; k < b.rows; k += step, word += LANES) {
            vec block[LANES];
            UNROLLED
            for (int i = 0; i < LANES; i++) {
                struct row row = row_part(b, MIN(col + i, b.cols - 1), 0, b.rows);
                __builtin_prefetch(row.data + (LANES * b.stride + k) * dtype_size(b.type), 0, 2);
                block[i] = pairs ? load_pairs(row, k) : load(row, k);
            }
            transpose(block);
            UNROLLED
            for (int i = 0; i < LANES; i++)
                *panel_at(s, word + i, col) = block[i];
        }
}

INLINE uvec load_rounded(struct row row, int at)
{
    return (uvec)(row.type == BF16 ? load(row, at) : widen(narrow(load(row, at))));
}

INLINE void pack_plain(struct scratch *s, struct mat b, bool pairs)
{
    for (int k = 0, word = 0; k < b.rows; k += 1 + pairs, word++) {
        struct row low = row_of(b, k), high = row_part(b, k + 1, 0, k + 1 < b.rows ? b.cols : 0);
        for (int ahead = 16; ahead <= 16 + pairs; ahead++)
            fetch(row_of(b, k + ahead));
        for (int col = 0; col < b.cols; col += LANES)
            *panel_at(s, word, col) =
                pairs ? (vec)(load_rounded(low, col) >> 16 | load_rounded(high, col)) : load(low, col);
    }
}

static void pack_panel(struct scratch *s, struct mat b, bool pairs)
{
    if (b.transposed)
        pairs ? pack_transposed(s, b, true) : pack_transposed(s, b, false);
    else
        pairs ? pack_plain(s, b, true) : pack_plain(s, b, false);
}

/* Points at whole words of a tile's rows. Rows past the last repeat it, and their sums are never used. */
static void find_rows(const char *rows[TILE_ROWS], struct scratch *s, struct mat a)
{
    bool ragged = a.type == BF16 && a.cols % 2;
    if (a.transposed || ragged) {
        long step = a.transposed ? a.stride : 1;
        for (int i = 0; i < a.rows; i++) {
            const char *from = mat_at(a, i, 0);
            char *to = (char *)s->tile[i];
            for (int k = 0; k < a.cols; k++)
                a.type == BF16 ? memcpy(to + 2 * k, from + 2 * k * step, 2)
                               : memcpy(to + 4 * k, from + 4 * k * step, 4);
            if (ragged)
                memset(to + 2 * a.cols, 0, 2);
        }
        a.data = s->tile;
        a.stride = sizeof s->tile[0] / dtype_size(a.type);
    }
    for (int i = 0; i < TILE_ROWS; i++)
        rows[i] = row_of(a, MIN(i, a.rows - 1)).data;
}

struct tile {
    const char *rows[TILE_ROWS];
    const vec *panel;
    vec *sums;
    int words;
    bool fresh; /* the sums start from zero */
};

INLINE void multiply(const struct tile *t, int vecs, bool pairs)
{
    vec sums[TILE_ROWS][TILE_VECS];
    UNROLLED
    for (int i = 0; i < TILE_ROWS; i++)
        UNROLLED
    for (int j = 0; j < vecs; j++)
        sums[i][j] = t->fresh ? splat(0) : t->sums[i * (BLOCK_COLS / LANES) + j];

    const vec *b = t->panel;
    for (long k = 0; k < t->words; k++, b += TILE_VECS) {
        UNROLLED
        for (int i = 0; i < TILE_ROWS; i++) {
            uint32_t word;
            memcpy(&word, t->rows[i] + 4 * k, sizeof word);
            vec a = (vec)((uvec){0} + word);
            UNROLLED
            for (int j = 0; j < vecs; j++)
                sums[i][j] = pairs ? add_pair_products(sums[i][j], a, b[j]) : sums[i][j] + a * b[j];
        }
    }

    UNROLLED
    for (int i = 0; i < TILE_ROWS; i++)
        UNROLLED
    for (int j = 0; j < vecs; j++)
        t->sums[i * (BLOCK_COLS / LANES) + j] = sums[i][j];
}

/* Constant arguments give each case a loop of its own, with every sum in a register. */
__attribute__((noinline)) static void multiply_tile(const struct tile *t, int vecs, bool pairs)
{
    if (vecs >= TILE_VECS)
        pairs ? multiply(t, TILE_VECS, true) : multiply(t, TILE_VECS, false);
    else if (vecs == 1)
        pairs ? multiply(t, 1, true) : multiply(t, 1, false);
    else if (vecs == 2)
        pairs ? multiply(t, 2, true) : multiply(t, 2, false);
    else
        pairs ? multiply(t, TILE_VECS - 1, true) : multiply(t, TILE_VECS - 1, false);
}

struct task {
    struct scratch *scratch;
    struct mat out, addend; /* this task's block of each */
    float scale;
};

static void write_rows(const struct task *task, int first, int count)
{
    float scale = task->scale;
    for (int n = first; n < first + count; n++) {
        struct row to = row_of(task->out, n);
        struct row addend = task->addend.data ? row_of(task->addend, n) : (struct row){0};
        const vec *sums = task->scratch->sums[n];
        for (int i = 0; i < to.length; i += LANES, sums++)
            store(to, i, addend.data ? load(addend, i) + scale * *sums : scale * *sums);
    }
}

/* Adds a b, of at most DEPTH words, to the task's sums; the last such piece writes them out. */
static void add_piece(const struct task *task, struct mat a, struct mat b, bool first, bool last)
{
    struct scratch *s = task->scratch;
    bool pairs = a.type == BF16;
    struct tile tile = {.words = pairs ? CEIL_DIV(a.cols, 2) : a.cols, .fresh = first};
    pack_panel(s, b, pairs);
    for (int n = 0; n < a.rows; n += TILE_ROWS) {
        int count = MIN(TILE_ROWS, a.rows - n);
        find_rows(tile.rows, s, mat_rows(a, n, count));
        for (int i = n; last && i < n + count; i++) {
            fetch(row_of(task->out, i));
            if (task->addend.data)
                fetch(row_of(task->addend, i));
        }
        for (int col = 0; col < b.cols; col += TILE_COLS) {
            tile.panel = panel_at(s, 0, col);
            tile.sums = &s->sums[n][col / LANES];
            multiply_tile(&tile, CEIL_DIV(b.cols - col, LANES), pairs);
        }
        if (last)
            write_rows(task, n, count);
    }
}

void KERNEL(matmul)(struct backend *be, struct mat out, struct mat addend, float scale,
                    const struct product *products, int count)
{
    if (!out.rows)
        return;
    /* Columns are cut evenly, into a multiple of the threads where they allow it. Rows are cut only as far as
     * the scratch or idle threads demand: each such cut packs b once more. */
    long tiles = CEIL_DIV(out.cols, TILE_COLS);
    int across = MIN(tiles, CEIL_DIV(out.cols, BLOCK_COLS * be->threads) * be->threads);
    int down = MAX(CEIL_DIV(out.rows, BLOCK_ROWS), CEIL_DIV(be->threads, across));
    int height = CEIL_DIV(out.rows, down * TILE_ROWS) * TILE_ROWS;
    int tasks = across * CEIL_DIV(out.rows, height);
    int depth = products[0].a.type == BF16 ? 2 * DEPTH : DEPTH;

#pragma omp parallel for schedule(dynamic) num_threads(be->threads) if (tasks > 1)
    for (int t = 0; t < tasks; t++) {
        int row = t / across * height, rows = MIN(height, out.rows - row);
        int col = t % across * tiles / across * TILE_COLS;
        int cols = MIN((t % across + 1) * tiles / across * TILE_COLS, out.cols) - col;
        struct task task = {thread_scratch(be), mat_cols(mat_rows(out, row, rows), col, cols),
                            mat_cols(mat_rows(addend, row, rows), col, cols), scale};
        for (int p = 0; p < count; p++) {
            struct mat a = mat_rows(products[p].a, row, rows), b = mat_cols(products[p].b, col, cols);
            for (int k = 0; k < a.cols; k += depth) {
                int length = MIN(depth, a.cols - k);
                add_piece(&task, mat_cols(a, k, length), mat_rows(b, k, length), p == 0 && k == 0,
                          p == count - 1 && k + length == a.cols);
            }
        }
    }
}
