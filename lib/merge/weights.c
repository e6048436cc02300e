#include "merge/weights.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"

enum { PIECE_ELEMENTS = 1 << 18 };

struct merger {
    const struct tensors *base;
    struct tensors lora;
    int rank;
    float scale;
    enum dtype type;

    struct tensor *kept;
    int count;
    struct update {
        const struct tensor *a, *b; /* NULL for a tensor that is not adapted */
    } * updates;                    /* for each of the base's */
};

static struct mat shaped(long rows, long cols)
{
    return mat_over(NULL, F32, (int)MIN(rows, INT_MAX), (int)MIN(cols, INT_MAX));
}

/* Old files have RoPE's buffers too, and some tied models a copy of the embedding as their head. */
static bool is_used(const char *name, const struct model_config *c)
{
    const char *ending = strrchr(name, '.');
    if (!ending || (c->tied && !strcmp(name, OUTPUT_HEAD)))
        return false;
    return !strcmp(ending, ".weight") || (c->qkv_bias && !strcmp(ending, ".bias"));
}

static bool list_kept(struct merger *m, const struct model_config *c, struct error *err)
{
    m->kept = xcalloc(m->base->count, sizeof *m->kept);
    for (const struct tensor *t = m->base->list; t < m->base->list + m->base->count; t++) {
        if (!is_used(t->name, c))
            continue;
        if (!tensors_need(m->base, t->name, shaped(MAX(t->rows, 1), MAX(t->cols, 1)), err))
            return false;
        m->kept[m->count++] = *t;
    }
    return true;
}

static bool find_update(struct merger *m, const struct model_config *c, int layer, enum projection p,
                        struct error *err)
{
    struct place at = projection_place(c, p);
    char *name = xformat("model.layers.%d.%s.weight", layer, at.name);
    char *a = lora_tensor_name(c, layer, p, 'A'), *b = lora_tensor_name(c, layer, p, 'B');
    const struct tensor *weight = tensors_need(m->base, name, shaped(at.outputs, at.inputs), err);
    struct update update;
    if (weight && (update.a = tensors_need(&m->lora, a, shaped(m->rank, at.inputs), err)) &&
        (update.b = tensors_need(&m->lora, b, shaped(at.outputs, m->rank), err)))
        m->updates[weight - m->base->list] = update;
    free(name);
    free(a);
    free(b);
    return !err->failed;
}

static bool find_updates(struct merger *m, const struct model_config *c, const struct adapter_card *card,
                         struct error *err)
{
    m->updates = xcalloc(m->base->count, sizeof *m->updates);
    bool *adapted = xcalloc(c->layers * PROJECTIONS, sizeof *adapted);
    bool ok = adapter_tensors_open(&m->lora, adapted, card, c, err);
    for (int i = 0; ok && i < c->layers * PROJECTIONS; i++)
        ok = !adapted[i] || find_update(m, c, i / PROJECTIONS, i % PROJECTIONS, err);
    free(adapted);
    return ok;
}

/* row (cols) += scale * b (rank) a (rank, cols). The small terms are summed before they meet the large one.
 */
static void add_update(const struct merger *m, float *row, const float *a, const float *b, long cols,
                       float *sum)
{
    memset(sum, 0, cols * sizeof *sum);
    for (int r = 0; r < m->rank; r++)
#pragma omp simd
        for (long j = 0; j < cols; j++)
            sum[j] += b[r] * a[r * cols + j];
    for (long j = 0; j < cols; j++)
        row[j] += m->scale * sum[j];
}

static bool all_finite(const float *values, long count)
{
    bool finite = true;
    for (long i = 0; i < count; i++)
        finite &= isfinite(values[i]) != 0;
    return finite;
}

/* To the nearest BF16, ties to even, in place: the result is the first half of the bytes. */
static void narrow(float *values, long count)
{
    for (long i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        uint16_t rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
        memcpy((char *)values + i * sizeof rounded, &rounded, sizeof rounded);
    }
}

static bool write_tensor(const struct merger *m, const struct tensor *t, FILE *stream, struct error *err)
{
    struct update update = m->updates[tensors_find(m->base, t->name) - m->base->list];
    long height = MIN(t->rows, 1 + PIECE_ELEMENTS / t->cols), rank = update.a ? m->rank : 0;
    float *piece = xcalloc((height + 1 + rank) * t->cols + height * rank, sizeof *piece);
    float *sum = piece + height * t->cols, *a = sum + t->cols, *b = a + rank * t->cols;
    bool ok = !rank || tensors_read_rows(&m->lora, update.a, 0, rank, a, err);
    for (long first = 0; ok && first < t->rows && !ferror(stream); first += height) {
        long rows = MIN(height, t->rows - first), count = rows * t->cols;
        ok = tensors_read_rows(m->base, t, first, rows, piece, err) &&
             (!rank || tensors_read_rows(&m->lora, update.b, first, rows, b, err));
        for (long i = 0; ok && rank && i < rows; i++)
            add_update(m, piece + i * t->cols, a, b + i * rank, t->cols, sum);
        ok = ok && (all_finite(piece, count) ||
                    fail(err, "%s is not finite; the model's weights or its adapter's are damaged", t->name));
        if (m->type == BF16)
            narrow(piece, count);
        fwrite(piece, dtype_size(m->type), count, stream);
    }
    free(piece);
    return ok;
}

static bool write_tensors(const struct merger *m, const char *path, struct error *err)
{
    struct new_file file;
    if (!file_begin(&file, path, err))
        return false;
    tensors_write_header(file.stream, m->kept, m->count, m->type);
    for (int i = 0; i < m->count && !ferror(file.stream); i++) {
        note_status("tensor %d of %d", i + 1, m->count);
        if (!write_tensor(m, &m->kept[i], file.stream, err)) {
            file_abandon(&file);
            return false;
        }
    }
    return file_commit(&file, err);
}

bool weights_merge(const char *path, const struct tensors *base, const struct model_config *config,
                   const struct adapter_card *card, enum dtype type, struct error *err)
{
    struct merger m = {base, .rank = card->shape.rank, .scale = lora_scale(card->shape), .type = type};
    bool ok =
        list_kept(&m, config, err) && find_updates(&m, config, card, err) && write_tensors(&m, path, err);
    tensors_close(&m.lora);
    free(m.kept);
    free(m.updates);
    return ok;
}
