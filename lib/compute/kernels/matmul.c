/* The matrix product. Weights exist once, as their file stores them, and serve both directions.
 *
 * The depth is cut into pieces. First all threads lay the rows of a out as lines, one for each piece. Then a
 * task owns a block of the result: for each piece it packs a panel of b, small enough for the second-level
 * cache, and runs its lines past it, a tile at a time. The unit of depth is a 32-bit word: one float, or two
 * BF16 numbers. Every element is summed in order of depth, so neither the cut into tasks nor the other rows
 * change a bit of it.
 *
 * With INTEGER_PAIRS, each line and each column of a panel is scaled to a length of almost 2^15 and rounded.
 * No sum can then overflow, by Cauchy and Schwarz. A typical element keeps about 11 bits, of which BF16
 * had 8. */
#include <assert.h>

#include "compute/kernels/kernels.h"

enum {
    TILE_ROWS = 6,
    TILE_VECS = REGISTERS / 8, /* 24 of 32 registers hold sums, or 12 of 16 */
    TILE_COLS = TILE_VECS * LANES,
    BLOCK_ROWS = 128 * TILE_ROWS,
    BLOCK_COLS = 128,
    FEW_ROWS = 2 * TILE_ROWS,
    DEPTH = LANES == 16 ? 512 : 256, /* words in a piece */
};

struct line {
    vec words[DEPTH / LANES];
    float unit; /* what an integer 1 stands for; it also staggers the lines over a cache's sets */
};

struct panel { /* of one tile's columns */
    vec words[DEPTH][TILE_VECS];
    vec units[TILE_VECS];
};

struct scratch {
    struct panel panels[BLOCK_COLS / TILE_COLS];
    struct line columns[LANES]; /* on their way into a panel */
    vec sums[BLOCK_ROWS][BLOCK_COLS / LANES];
};
_Static_assert(sizeof(struct scratch) <= THREAD_SCRATCH, "a thread's scratch is too small");

/* ---- Packing ---- */

INLINE vec load_pairs(struct row row, int at)
{
    vec words;
    if (row.type == BF16 && at + 2 * LANES <= row.length)
        return memcpy(&words, row.data + 2 * at, sizeof words), words;
    hvec halves[2] = {narrow(load(row, at)), narrow(load(row, at + LANES))};
    return memcpy(&words, halves, sizeof words), words;
}

INLINE uvec load_rounded(struct row row, int at)
{
    return (uvec)(row.type == BF16 ? load(row, at) : widen(narrow(load(row, at))));
}

/* A pair read as a float is its high half, or a little more, which is as good for a length. The constant
 * outweighs any square that underflows. */
INLINE vec add_squares(vec sum, vec pairs)
{
    return sum + (pairs * pairs + (low_half(pairs) * low_half(pairs) + 1e-30f));
}

#define UNITS_A_LENGTH 32700 /* which leaves room for rounding up */

/* An element that is not finite makes the unit so, and with it every result that the line has a part in. */
INLINE void scale_line(struct line *line, const char *pairs, int vecs, const char *ahead)
{
    vec squares = {0}, x;
    UNROLLED_4
    for (long i = 0; i < vecs; i++) {
        __builtin_prefetch(ahead + i * sizeof x, 0, 2);
        memcpy(&x, pairs + i * sizeof x, sizeof x);
        squares = add_squares(squares, line->words[i] = x);
    }
    line->unit = sqrtf(lane_sum(squares)) * (1.f / UNITS_A_LENGTH);
    vec scale = splat(1 / line->unit);
    UNROLLED_4
    for (long i = 0; i < vecs; i++)
        line->words[i] = to_integer_pairs(line->words[i], scale);
}

/* Meanwhile it fetches as much from `ahead`. */
static void pack_line(struct line *line, struct row row, const char *ahead, bool pairs)
{
    int step = pairs ? 2 * LANES : LANES, vecs = CEIL_DIV(row.length, step);
    bool integers = pairs && INTEGER_PAIRS, in_place = integers && row.type == BF16 && row.length % step == 0;
    for (long i = 0; !in_place && i < vecs; i++) {
        __builtin_prefetch(ahead + i * step * dtype_size(row.type), 0, 2);
        line->words[i] = pairs ? load_pairs(row, i * step) : load(row, i * step);
    }
    if (integers)
        scale_line(line, in_place ? row.data : (char *)line, vecs, ahead);
}

/* `a` is one row, at most a piece deep. */
static void pack_row(struct line *line, struct mat a)
{
    struct row row = row_of(a, 0);
    bool pairs = a.type == BF16;
    if (a.transposed) {
        const char *from = a.data;
        row.data = (char *)line;
        for (long k = 0; k < a.cols; k++)
            pairs ? memcpy(row.data + 2 * k, from + 2 * k * a.stride, 2)
                  : memcpy(row.data + 4 * k, from + 4 * k * a.stride, 4);
    }
    pack_line(line, row, mat_at(a, 2, 0), pairs);
}

INLINE vec *panel_at(struct scratch *s, size_t word, size_t col)
{
    return &s->panels[col / TILE_COLS].words[word][col % TILE_COLS / LANES];
}

INLINE vec *units_at(struct scratch *s, size_t col)
{
    return &s->panels[col / TILE_COLS].units[col % TILE_COLS / LANES];
}

/* Up to LANES columns of a transposed b. Returns their units. */
static vec pack_columns(struct scratch *s, struct mat b, int first, bool pairs)
{
    vec units = {0};
    for (int i = 0; i < LANES && first + i < b.cols; i++) {
        pack_line(&s->columns[i], row_part(b, first + i, 0, b.rows), mat_at(b, 0, first + i + 4), pairs);
        units[i] = s->columns[i].unit;
    }
    return units;
}

/* Packs a b whose stored rows run along the depth, as a weight's do going forward. */
INLINE void pack_transposed(struct scratch *s, struct mat b, bool pairs)
{
    for (int col = 0; col < b.cols; col += LANES) {
        *units_at(s, col) = pack_columns(s, b, col, pairs);
        for (int word = 0; word < CEIL_DIV(b.rows, 1 + pairs); word += LANES) {
            vec block[LANES];
            UNROLLED
            for (int i = 0; i < LANES; i++)
                block[i] = s->columns[i].words[word / LANES];
            transpose(block);
            UNROLLED
            for (int i = 0; i < LANES; i++)
                *panel_at(s, word + i, col) = block[i];
        }
    }
}

INLINE void pack_plain(struct scratch *s, struct mat b, bool pairs)
{
    int words = CEIL_DIV(b.rows, 1 + pairs), vecs = CEIL_DIV(b.cols, LANES);
    vec squares[BLOCK_COLS / LANES] = {0}, scales[BLOCK_COLS / LANES];
    for (int word = 0, k = 0; word < words; word++, k += 1 + pairs) {
        struct row low = row_of(b, k), high = row_part(b, k + 1, 0, k + 1 < b.rows ? b.cols : 0);
        for (int ahead = 16; ahead <= 16 + pairs; ahead++)
            fetch(row_of(b, k + ahead));
        for (int j = 0, col = 0; j < vecs; j++, col += LANES) {
            vec x = pairs ? (vec)(load_rounded(low, col) >> 16 | load_rounded(high, col)) : load(low, col);
            *panel_at(s, word, col) = x;
            squares[j] = add_squares(squares[j], x);
        }
    }
    if (!pairs || !INTEGER_PAIRS)
        return;
    for (int j = 0; j < vecs; j++)
        scales[j] = 1 / (*units_at(s, j * LANES) = square_root(squares[j]) * (1.f / UNITS_A_LENGTH));
    for (int word = 0; word < words; word++)
        for (int j = 0; j < vecs; j++)
            *panel_at(s, word, j * LANES) = to_integer_pairs(*panel_at(s, word, j * LANES), scales[j]);
}

__attribute__((noinline)) static void pack_panels(struct scratch *s, struct mat b, bool pairs)
{
    if (b.transposed)
        pairs ? pack_transposed(s, b, true) : pack_transposed(s, b, false);
    else
        pairs ? pack_plain(s, b, true) : pack_plain(s, b, false);
}

/* ---- Multiplying ---- */

struct tile {
    const struct line *lines; /* those past the last row hold anything, and their sums are never used */
    const struct panel *panel;
    vec *sums;
    int words;
    const char *ahead; /* fetched meanwhile */
};

INLINE void multiply(const struct tile *t, int vecs, bool pairs)
{
    bool integers = pairs && INTEGER_PAIRS;
    vec sums[TILE_ROWS][TILE_VECS], *kept = t->sums;
    UNROLLED
    for (int i = 0; i < TILE_ROWS; i++)
        UNROLLED
    for (int j = 0; j < vecs; j++)
        sums[i][j] = integers ? splat(0) : kept[i * (BLOCK_COLS / LANES) + j];

    for (long k = 0; k < t->words; k++) {
        const vec *b = t->panel->words[k];
        __builtin_prefetch(t->ahead + k * TILE_ROWS * 4 / 2, 0, 2);
        UNROLLED
        for (int i = 0; i < TILE_ROWS; i++) {
            uint32_t word;
            memcpy(&word, (const char *)&t->lines[i] + 4 * k, sizeof word);
            vec a = (vec)((uvec){0} + word);
            UNROLLED
            for (int j = 0; j < vecs; j++)
                sums[i][j] = pairs ? add_pair_products(sums[i][j], a, b[j]) : sums[i][j] + a * b[j];
        }
    }

    UNROLLED
    for (int i = 0; i < TILE_ROWS; i++)
        UNROLLED
    for (int j = 0; j < vecs; j++) {
        vec *to = &kept[i * (BLOCK_COLS / LANES) + j];
        if (integers)
            *to += __builtin_convertvector((ivec)sums[i][j], vec) * t->panel->units[j] * t->lines[i].unit;
        else
            *to = sums[i][j];
    }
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

/* ---- Cutting up the work ---- */

struct piece {
    struct mat a, b;
    struct line *lines; /* one for each row of a */
    bool first, last;

    const struct product *product; /* which it is cut from, */
    int k;                         /* and where */
};

/* At most BLOCK_ROWS rows of the result. */
struct band {
    struct backend *be;
    struct mat out, addend;
    float scale;
    const struct product *products;
    int count, first_row;
};

static int piece_depth(struct mat a)
{
    return a.type == BF16 ? 2 * DEPTH : DEPTH;
}

/* Moves on to the band's next piece, or from a zeroed one to its first. */
static bool next_piece(const struct band *band, struct piece *p)
{
    if (p->last)
        return false;
    p->first = !p->product;
    p->lines = p->first ? shared_scratch(band->be) : p->lines + band->out.rows;
    p->k += p->a.cols;
    if (p->first || p->k == p->product->a.cols)
        p->product = p->first ? band->products : p->product + 1, p->k = 0;
    struct mat a = p->product->a;
    int length = MIN(piece_depth(a), a.cols - p->k);
    p->a = mat_cols(mat_rows(a, band->first_row, band->out.rows), p->k, length);
    p->b = mat_rows(p->product->b, p->k, length);
    p->last = p->product == band->products + band->count - 1 && p->k + length == a.cols;
    return true;
}

struct task {
    struct scratch *scratch;
    int row, col;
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

/* Adds the piece's product to the task's sums; the last piece writes them out. */
static void add_piece(const struct task *task, const struct piece *p)
{
    struct scratch *s = task->scratch;
    bool pairs = p->a.type == BF16;
    struct tile tile = {.words = pairs ? CEIL_DIV(p->a.cols, 2) : p->a.cols};
    pack_panels(s, mat_cols(p->b, task->col, task->out.cols), pairs);
    for (int n = 0; n < task->out.rows; n += TILE_ROWS) {
        int count = MIN(TILE_ROWS, task->out.rows - n);
        for (int i = n; p->last && i < n + count; i++) {
            fetch(row_of(task->out, i));
            if (task->addend.data)
                fetch(row_of(task->addend, i));
        }
        if (p->first)
            memset(s->sums[n], 0, TILE_ROWS * sizeof s->sums[n]);
        tile.lines = p->lines + task->row + n;
        for (int col = 0; col < task->out.cols; col += TILE_COLS) {
            tile.panel = &s->panels[col / TILE_COLS];
            tile.sums = &s->sums[n][col / LANES];
            tile.ahead = (const char *)(tile.lines + TILE_ROWS + col / TILE_COLS % 2 * TILE_ROWS / 2);
            multiply_tile(&tile, CEIL_DIV(task->out.cols - col, LANES), pairs);
        }
        if (p->last)
            write_rows(task, n, count);
    }
}

/* The same, for so few rows that the time goes in reading b. Integer sums are exact in any order, so its
 * columns need not be turned into a panel to give the same bits. */
static void add_piece_to_few(const struct task *task, const struct piece *p)
{
    struct scratch *s = task->scratch;
    struct mat b = mat_cols(p->b, task->col, task->out.cols);
    if (p->first)
        memset(s->sums, 0, task->out.rows * sizeof s->sums[0]);
    for (int col = 0; col < b.cols; col += LANES) {
        vec units = pack_columns(s, b, col, true);
        for (int n = 0; n < task->out.rows; n++) {
            const struct line *line = &p->lines[task->row + n];
            vec sums[LANES] = {0};
            for (int k = 0; k < CEIL_DIV(b.rows, 2 * LANES); k++) {
                UNROLLED
                for (int i = 0; i < LANES; i++)
                    sums[i] = add_pair_products(sums[i], line->words[k], s->columns[i].words[k]);
            }
            transpose(sums);
            ivec total = {0};
            UNROLLED
            for (int i = 0; i < LANES; i++)
                total += (ivec)sums[i];
            s->sums[n][col / LANES] += __builtin_convertvector(total, vec) * units * line->unit;
        }
    }
    if (p->last)
        write_rows(task, 0, task->out.rows);
}

/* Columns are cut evenly, into a multiple of the threads where they allow it. Rows are cut only as far as
 * idle threads demand: each such cut packs b once more. */
static void multiply_band(const struct band *band)
{
    struct mat out = band->out;
    int threads = band->be->threads;
    long tiles = CEIL_DIV(out.cols, TILE_COLS);
    int across = MIN(tiles, CEIL_DIV(out.cols, BLOCK_COLS * threads) * threads);
    int height = CEIL_DIV(out.rows, CEIL_DIV(threads, across) * TILE_ROWS) * TILE_ROWS;
    int tasks = across * CEIL_DIV(out.rows, height);

#pragma omp parallel num_threads(threads) if (tasks > 1)
    {
#pragma omp for
        for (int n = 0; n < out.rows; n++)
            for (struct piece p = {0}; next_piece(band, &p);)
                pack_row(&p.lines[n], mat_rows(p.a, n, 1));
#pragma omp for schedule(dynamic) nowait
        for (int t = 0; t < tasks; t++) {
            int row = t / across * height, rows = MIN(height, out.rows - row);
            int col = t % across * tiles / across * TILE_COLS;
            int cols = MIN((t % across + 1) * tiles / across * TILE_COLS, out.cols) - col;
            struct task task = {thread_scratch(band->be),
                                row,
                                col,
                                mat_cols(mat_rows(out, row, rows), col, cols),
                                mat_cols(mat_rows(band->addend, row, rows), col, cols),
                                band->scale};
            for (struct piece p = {0}; next_piece(band, &p);)
                if (INTEGER_PAIRS && p.a.type == BF16 && p.b.transposed && rows <= FEW_ROWS)
                    add_piece_to_few(&task, &p);
                else
                    add_piece(&task, &p);
        }
    }
}

void KERNEL(matmul)(struct backend *be, struct mat out, struct mat addend, float scale,
                    const struct product *products, int count)
{
    if (!out.rows)
        return;
    long pieces = 0, lines = SHARED_SCRATCH / sizeof(struct line) - TILE_ROWS;
    for (int i = 0; i < count; i++)
        pieces += CEIL_DIV(products[i].a.cols, piece_depth(products[i].a));
    assert(pieces && pieces <= lines); /* a depth of 15 million, which is past any vocabulary or pass */
    int height = CEIL_DIV(out.rows, CEIL_DIV(out.rows, MIN(BLOCK_ROWS, lines / pieces)));
    for (int row = 0; row < out.rows; row += height) {
        int rows = MIN(height, out.rows - row);
        multiply_band(&(struct band){be, mat_rows(out, row, rows), mat_rows(addend, row, rows), scale,
                                     products, count, row});
    }
}
