#include "merge/weights.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"

enum { CHUNK_ELEMENTS = 1 << 18 };

struct merger {
    const struct tensors *base;
    struct tensors lora;
    int rank;
    float scale;
    enum dtype type;

    struct tensor *output; /* the tensors to write */
    int count;
    struct update {
        bool used;                  /* the tensor is written */
        const struct tensor *a, *b; /* NULL for a tensor that is not adapted */
    } * updates;                    /* one for each tensor of `base` */
};

static struct mat shaped(int rows, int cols)
{
    return mat_over(NULL, F32, rows, cols);
}

/* Marks one tensor of the table for writing, and finds its LoRA factors if it is adapted. */
static bool plan_tensor(struct merger *m, const struct model_config *c, const struct tensor_spec *spec,
                        const bool *adapted, struct error *err)
{
    const struct tensor *weight = tensors_require(m->base, spec->name, shaped(spec->rows, spec->cols), err);
    if (!weight)
        return false;
    struct update *update = &m->updates[weight - m->base->list];
    update->used = true;
    if (spec->projection < 0 || !adapted[spec->layer * PROJECTIONS + spec->projection])
        return true;
    char *a = lora_tensor_name(c, spec->layer, spec->projection, 'A');
    char *b = lora_tensor_name(c, spec->layer, spec->projection, 'B');
    bool ok = (update->a = tensors_require(&m->lora, a, shaped(m->rank, spec->cols), err)) &&
              (update->b = tensors_require(&m->lora, b, shaped(spec->rows, m->rank), err));
    free(a);
    free(b);
    return ok;
}

/* The merged file holds the tensors of the model's table, sorted by name. It leaves out whatever else the
 * base has, such as RoPE's buffers or a tied head's copy of the embedding. */
static bool plan_merge(struct merger *m, const struct model_config *c, const struct adapter_info *info,
                       struct error *err)
{
    struct tensor_spec *table;
    int rows = model_tensors(c, FROZEN, &table);
    bool *adapted = xcalloc(c->layers * PROJECTIONS, sizeof *adapted);
    m->updates = xcalloc(m->base->count, sizeof *m->updates);
    m->output = xcalloc(m->base->count, sizeof *m->output);
    bool ok = adapter_tensors_open(&m->lora, adapted, info, c, err);
    for (int i = 0; ok && i < rows; i++)
        ok = plan_tensor(m, c, &table[i], adapted, err);
    for (int i = 0; i < m->base->count; i++)
        if (m->updates[i].used)
            m->output[m->count++] = m->base->list[i];
    free(adapted);
    free(table);
    return ok;
}

/* Adds scale * b a to one row of W, where b (rank) is that row of B, and a (rank, cols) is all of A. The
 * small terms are first summed in the scratch buffer `sum` (cols), so that less is lost to rounding. */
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

/* Rounds to the nearest BF16, with ties to even, in place. The result fills the first half of the buffer. */
static void round_to_bf16(float *values, long count)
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
    long chunk_rows = MIN(t->rows, 1 + CHUNK_ELEMENTS / t->cols), rank = update.a ? m->rank : 0;
    /* One allocation holds a chunk of W's rows, `sum`, all of A, and the chunk's rows of B. */
    float *chunk = xcalloc((chunk_rows + 1 + rank) * t->cols + chunk_rows * rank, sizeof *chunk);
    float *sum = chunk + chunk_rows * t->cols, *a = sum + t->cols, *b = a + rank * t->cols;
    bool ok = !rank || tensors_read_rows(&m->lora, update.a, 0, rank, a, err);
    for (long first = 0; ok && first < t->rows && !ferror(stream); first += chunk_rows) {
        long rows = MIN(chunk_rows, t->rows - first), count = rows * t->cols;
        ok = tensors_read_rows(m->base, t, first, rows, chunk, err) &&
             (!rank || tensors_read_rows(&m->lora, update.b, first, rows, b, err));
        for (long i = 0; ok && rank && i < rows; i++)
            add_update(m, chunk + i * t->cols, a, b + i * rank, t->cols, sum);
        ok = ok && (all_finite(chunk, count) ||
                    fail(err, "%s is not finite; the model's weights or its adapter's are damaged", t->name));
        if (m->type == BF16)
            round_to_bf16(chunk, count);
        fwrite(chunk, dtype_size(m->type), count, stream);
    }
    free(chunk);
    return ok;
}

static bool write_tensors(const struct merger *m, const char *path, struct error *err)
{
    struct atomic_file file;
    if (!atomic_file_begin(&file, path, err))
        return false;
    tensors_write_header(file.stream, m->output, m->count, m->type);
    for (int i = 0; i < m->count && !ferror(file.stream); i++) {
        note_status("tensor %d of %d", i + 1, m->count);
        if (!write_tensor(m, &m->output[i], file.stream, err)) {
            atomic_file_abandon(&file);
            return false;
        }
    }
    return atomic_file_commit(&file, err);
}

bool weights_merge(const char *path, const struct tensors *base, const struct model_config *config,
                   const struct adapter_info *info, enum dtype type, struct error *err)
{
    struct merger m = {base, .rank = info->shape.rank, .scale = lora_scale(info->shape), .type = type};
    bool ok = plan_merge(&m, config, info, err) && write_tensors(&m, path, err);
    tensors_close(&m.lora);
    free(m.output);
    free(m.updates);
    return ok;
}
