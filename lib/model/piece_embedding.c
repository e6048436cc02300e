#include "model/piece_embedding.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "text/piece_features.h"

/* The initial feature vectors' standard deviation, as a share of that of the base's rows. */
static const float INITIAL_SCALE = 0.1f;

/* S is the features' weights, times this factor, times the standard deviation of the base's rows. The
 * optimizer moves each element of F in proportion to the learning rate, so this factor sets how fast the
 * embeddings learn compared with the LoRA factors. */
static const float LEARNING_SCALE = 15;

enum { SAMPLED_ROWS = 2048 };

/* The mean row of a base's table, and the standard deviation of the elements around that row. They are
 * estimated from evenly spaced rows, leaving out any padding after the tokenizer's last token. */
struct table_statistics {
    float *mean; /* (hidden_size); the caller frees it */
    float deviation;
};

static bool measure_table(struct table_statistics *s, enum token_table table, const struct model *model,
                          const struct tensors *base, struct error *err)
{
    int width = model->config.hidden_size, tokens = MIN(model->first_piece_token, model->config.vocab_size);
    int count = MIN(tokens, SAMPLED_ROWS);
    const struct tensor *stored = base_token_table(table, &model->config, base, err);
    float *sample = xcalloc((size_t)count * width, sizeof *sample);
    s->mean = xcalloc(width, sizeof *s->mean);
    for (long i = 0; i < count && !err->failed; i++)
        tensors_read_rows(base, stored, i * tokens / count, 1, sample + i * width, err);
    double squares = 0;
    for (long i = 0; i < (long)count * width; i++)
        s->mean[i % width] += sample[i] / (float)count;
    for (long i = 0; i < (long)count * width; i++)
        squares += pow(sample[i] - s->mean[i % width], 2);
    s->deviation = (float)sqrt(squares / count / width);
    free(sample);
    return !err->failed;
}

static float *piece_rows_of(const struct token_rows *rows, enum token_table table, const struct model *model)
{
    return rows->values[table] + (long)(model->first_piece_token - rows->first) * model->config.hidden_size;
}

static void initialize_table(float *rows, struct table_statistics s, int width, uint64_t seed)
{
    struct piece_features f = piece_features_list();
    struct rng rng = {hash_string(seed, "piece tokens")};
    float *vectors = xcalloc((size_t)f.feature_count * width, sizeof *vectors);
    for (long i = 0; i < (long)f.feature_count * width; i++) /* uniform, with that deviation */
        vectors[i] = (float)((2 * rng_uniform(&rng) - 1) * sqrt(3) * INITIAL_SCALE * s.deviation);
    for (long token = 0; token < PIECE_TOKEN_COUNT; token++)
        memcpy(rows + token * width, s.mean, width * sizeof *rows);
    for (const struct feature_entry *e = f.entries; e < f.entries + f.entry_count; e++)
        for (long i = 0; i < width; i++)
            rows[(long)e->token * width + i] += e->weight * vectors[(long)e->feature * width + i];
    free(vectors);
    free(f.entries);
}

bool piece_rows_prepare(struct token_rows *rows, const struct model *model, const struct tensors *base,
                        bool trainable, uint64_t seed, struct error *err)
{
    int first = model->first_piece_token, end = first + PIECE_TOKEN_COUNT;
    bool known =
        end <= model->config.vocab_size || (rows->first <= first && end <= rows->first + rows->count);
    if (!first || (known && !trainable))
        return true;
    if (!token_rows_cover(rows, first, end, &model->config, base, err))
        return false;
    for (int table = 0; !known && !err->failed && table < token_rows_tables(rows); table++) {
        struct table_statistics s;
        if (measure_table(&s, table, model, base, err))
            initialize_table(piece_rows_of(rows, table, model), s, model->config.hidden_size, seed);
        free(s.mean);
    }
    return !err->failed;
}

/* Muon trains F as it does the LoRA factors. The hidden states have a large common part, which dominates the
 * gradient of every move's row, and orthogonalizing the update lets the other directions learn too. */
void piece_embedding_add_parameter(struct parameters *set, const struct model_config *config)
{
    struct piece_features f = piece_features_list();
    parameters_add(set, xformat("piece_features.v%d", PIECE_FEATURES_VERSION), f.feature_count,
                   config->hidden_size, false)
        ->hidden = true;
    free(f.entries);
}

static struct sparse place_sparse(struct arena *arena, int rows, int entries)
{
    struct sparse s = {.first = arena_mat(arena, I32, 1, rows + 1)};
    s.column = arena_mat(arena, I32, 1, entries);
    s.value = arena_mat(arena, F32, 1, entries);
    return s;
}

static void place_buffers(struct piece_embedding *e, const struct piece_features *f, int tables, int width)
{
    for (int table = 0; table < tables; table++)
        e->initial[table] = arena_mat(&e->memory, F32, PIECE_TOKEN_COUNT, width);
    e->features = place_sparse(&e->memory, PIECE_TOKEN_COUNT, f->entry_count);
    e->transposed = place_sparse(&e->memory, f->feature_count, f->entry_count);
}

/* Uploads scale * the features, or their transpose. The entries are grouped into rows by counting sort. */
static void upload_sparse(struct backend *be, const struct sparse *s, const struct piece_features *f,
                          float scale, bool transposed)
{
    int rows = s->first.cols - 1;
    int *first = xcalloc(rows + 2, sizeof *first), *column = xcalloc(f->entry_count, sizeof *column);
    float *value = xcalloc(f->entry_count, sizeof *value);
    const struct feature_entry *end = f->entries + f->entry_count;
    for (const struct feature_entry *e = f->entries; e < end; e++)
        first[(transposed ? e->feature : e->token) + 2]++;
    for (int row = 0; row < rows; row++)
        first[row + 2] += first[row + 1];
    for (const struct feature_entry *e = f->entries; e < end; e++) {
        int at = first[(transposed ? e->feature : e->token) + 1]++;
        column[at] = transposed ? e->token : e->feature;
        value[at] = scale * e->weight;
    }
    be->ops->upload(be, s->first, first);
    be->ops->upload(be, s->column, column);
    be->ops->upload(be, s->value, value);
    free(first);
    free(column);
    free(value);
}

bool piece_embedding_open(struct piece_embedding *e, const struct model *model, const struct token_rows *rows,
                          struct error *err)
{
    struct backend *be = model->be;
    struct piece_features f = piece_features_list();
    struct table_statistics s;
    int tables = token_rows_tables(rows);
    place_buffers(e, &f, tables, model->config.hidden_size);
    if (measure_table(&s, TABLE_EMBEDDING, model, &model->files, err) &&
        backend_allocate(be, &e->memory, err)) {
        place_buffers(e, &f, tables, model->config.hidden_size);
        for (int table = 0; table < tables; table++)
            be->ops->upload(be, e->initial[table], piece_rows_of(rows, table, model));
        upload_sparse(be, &e->features, &f, LEARNING_SCALE * s.deviation, false);
        upload_sparse(be, &e->transposed, &f, LEARNING_SCALE * s.deviation, true);
    }
    free(s.mean);
    free(f.entries);
    return !err->failed;
}
