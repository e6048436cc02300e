#include "model/model.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/emit.h"
#include "base/memory.h"
#include "model/native.h"

static bool open_tokenizer(struct model *model, struct error *err)
{
    if (!(model->tokenizer = tokenizer_open(model->source.folder, err)))
        return false;
    int ids = tokenizer_size(model->tokenizer);
    for (int i = 0; i < model->source.end_count; i++)
        ids = MAX(ids, model->source.end_ids[i] + 1);
    return ids <= model->config.vocabulary ||
           fail(err, "%s: its tokenizer or eos_token_id needs %d ids, but vocab_size is %d",
                model->source.folder, ids, model->config.vocabulary);
}

struct model *model_open(const char *name, const char *revision, struct error *err)
{
    struct model *model = xcalloc(1, sizeof *model);
    if (model_source_open(&model->source, name, revision, err) &&
        model_config_load(&model->config, model->source.folder, err) &&
        (model->config.board || open_tokenizer(model, err)))
        return model;
    model_close(model);
    return NULL;
}

bool model_check_pretrained(const struct model *model, struct error *err)
{
    return !model->config.native ||
           fail(err, "%s is a %s model, which takes no adapter: model-train trains it, on positions",
                model->source.name, model->config.family);
}

static struct mat weight(struct model *m, enum dtype type, int rows, int cols)
{
    m->parameter_count += (long)rows * cols;
    return arena_mat(&m->memory, type, rows, cols);
}

static void lay_out(struct model *m, enum dtype type, enum dtype head_type)
{
    const struct model_config *c = &m->config;
    m->parameter_count = 0;
    m->turns = arena_mat(&m->memory, F32, c->max_path, c->head_dim);
    m->weights.embedding = weight(m, type, c->vocabulary, c->width);
    m->weights.head = c->tied ? m->weights.embedding : weight(m, head_type, c->vocabulary, c->width);
    m->weights.final_norm = weight(m, F32, 1, c->width);
    for (struct block *b = m->weights.blocks; b < m->weights.blocks + c->layers; b++) {
        b->attention_norm = weight(m, F32, 1, c->width);
        b->mlp_norm = weight(m, F32, 1, c->width);
        if (c->head_norms) {
            b->head_norms = arena_mat(&m->memory, F32, 1, (c->heads + c->key_heads) * c->head_dim);
            m->parameter_count += 2 * c->head_dim;
        }
        if (c->qkv_bias)
            b->qkv_bias = weight(m, F32, 1, linear_place(c, QKV).outputs);
        for (enum linear i = 0; i < LINEARS; i++)
            b->weight[i] = weight(m, type, linear_place(c, i).outputs, linear_place(c, i).inputs);
    }
}

static float scaled(float frequency, struct rope_scaling s)
{
    if (!s.factor)
        return frequency;
    float turns = s.context * frequency / (2 * (float)M_PI);
    float kept = fminf(fmaxf((turns - s.low) / (s.high - s.low), 0), 1);
    return (1 - kept) * frequency / s.factor + kept * frequency;
}

/* In FP32 throughout, as transformers has it: its rounding of the angles is part of the trained model. */
static void fill_turns(struct model *m)
{
    int half = m->config.head_dim / 2;
    float frequency[MAX_HEAD_DIM / 2], row[MAX_HEAD_DIM];
    for (int i = 0; i < half; i++)
        frequency[i] = scaled(1 / powf(m->config.rope_theta, (float)i / half), m->config.rope_scaling);
    for (int position = 0; position < m->turns.rows; position++) {
        for (int i = 0; i < half; i++)
            sincosf(position * frequency[i], &row[half + i], &row[i]);
        m->be->ops->upload(m->be, mat_rows(m->turns, position, 1), row);
    }
}

struct name {
    char text[128];
};

static struct name part_name(int layer, const char *part, const char *kind)
{
    struct name name;
    snprintf(name.text, sizeof name.text, "model.layers.%d.%s.%s", layer, part, kind);
    return name;
}

static bool load_part(struct model *m, const struct tensors *set, int layer, const char *part, struct mat to,
                      struct error *err)
{
    return tensors_load(set, part_name(layer, part, "weight").text, m->be, to, err);
}

/* A linear can stay in its file if its projections lie there one after another. */
static bool map_linear(struct model *m, const struct tensors *set, int layer, enum linear linear)
{
    struct mat there = m->weights.blocks[layer].weight[linear];
    for (enum projection p = 0; p < PROJECTIONS; p++) {
        struct place at = projection_place(&m->config, p);
        if (at.linear != linear)
            continue;
        char *part =
            tensors_mapped(set, part_name(layer, at.name, "weight").text, mat_rows(there, 0, at.outputs));
        if (!at.first)
            there.data = part;
        if (!part || part != mat_at(there, at.first, 0))
            return false;
    }
    m->weights.blocks[layer].weight[linear] = there;
    return true;
}

static bool load_block(struct model *m, const struct tensors *set, int layer, struct error *err)
{
    const struct block *b = &m->weights.blocks[layer];
    bool mapped[LINEARS];
    for (enum linear i = 0; i < LINEARS; i++)
        mapped[i] = map_linear(m, set, layer, i);
    for (enum projection p = 0; p < PROJECTIONS; p++) {
        struct place at = projection_place(&m->config, p);
        if (!mapped[at.linear] &&
            !load_part(m, set, layer, at.name, mat_rows(b->weight[at.linear], at.first, at.outputs), err))
            return false;
        if (at.linear == QKV && b->qkv_bias.data &&
            !tensors_load(set, part_name(layer, at.name, "bias").text, m->be,
                          mat_cols(b->qkv_bias, at.first, at.outputs), err))
            return false;
    }
    for (int col = 0, dim = m->config.head_dim; col < b->head_norms.cols; col += dim)
        if (!load_part(m, set, layer, col < m->config.heads * dim ? "self_attn.q_norm" : "self_attn.k_norm",
                       mat_cols(b->head_norms, col, dim), err))
            return false;
    return load_part(m, set, layer, "input_layernorm", b->attention_norm, err) &&
           load_part(m, set, layer, "post_attention_layernorm", b->mlp_norm, err);
}

static bool map_or_load(struct model *m, const struct tensors *set, const char *name, struct mat *to,
                        struct error *err)
{
    char *there = tensors_mapped(set, name, *to);
    if (there)
        to->data = there;
    return there || tensors_load(set, name, m->be, *to, err);
}

static bool load_ends(struct model *m, const struct tensors *set, struct error *err)
{
    if (!map_or_load(m, set, EMBEDDING, &m->weights.embedding, err))
        return false;
    if (m->config.tied)
        m->weights.head = m->weights.embedding;
    return (m->config.tied || map_or_load(m, set, OUTPUT_HEAD, &m->weights.head, err)) &&
           tensors_load(set, "model.norm.weight", m->be, m->weights.final_norm, err);
}

/* The ends are the longest job, so they start first. Of several errors, the first block's is told. */
static bool load_tensors(struct model *m, const struct tensors *set, struct error *err)
{
    int layers = m->config.layers;
    struct error *errors = xcalloc(layers + 1, sizeof *errors);
#pragma omp parallel for schedule(dynamic) num_threads(m->be->threads)
    for (int layer = -1; layer < layers; layer++)
        layer < 0 ? load_ends(m, set, &errors[layers]) : load_block(m, set, layer, &errors[layer]);
    for (int i = 0; i <= layers && !err->failed; i++)
        *err = errors[i];
    free(errors);
    return !err->failed;
}

static bool identify(struct model *m, const struct tensors *set, struct error *err)
{
    const struct model_config *c = &m->config;
    const struct rope_scaling *s = &c->rope_scaling;
    struct str shape = {0};
    str_printf(&shape, "%s %d %d %d %d %.9g %.9g", c->family, c->layers, c->heads, c->key_heads, c->tied,
               c->norm_epsilon, c->rope_theta);
    if (s->factor)
        str_printf(&shape, " %.9g %.9g %.9g %.9g", s->factor, s->low, s->high, s->context);
    struct digest *digest = digest_begin();
    digest_add(digest, shape.data, shape.length);
    str_free(&shape);
    bool ok = tensors_sample(set, digest, err);
    m->id = fingerprint_of(digest_end(digest).hex);
    return ok;
}

/* tie_word_embeddings is often left true in the config of a model whose head was trained on its own. */
static bool resolve_tied_head(struct model *m, struct tensors *set, struct error *err)
{
    const char *embedding_name = m->config.native ? NATIVE_EMBEDDING : EMBEDDING;
    const struct tensor *head = tensors_find(set, OUTPUT_HEAD),
                        *embedding = tensors_find(set, embedding_name);
    if (!m->config.tied || !head || head->dimensions != 2)
        return true;
    if (!embedding) {
        tensors_rename(set, OUTPUT_HEAD, embedding_name);
        return true;
    }
    struct mat shape = mat_over(NULL, F32, m->config.vocabulary, m->config.width);
    if (!tensors_need(set, OUTPUT_HEAD, shape, err) || !tensors_need(set, embedding_name, shape, err) ||
        !tensors_compare(set, head, embedding, &m->config.tied, err))
        return false;
    return m->config.tied || !m->config.native ||
           fail(err, "%s: " OUTPUT_HEAD " differs from the embedding, and a char model's head must be tied",
                set->files[head->file].path);
}

/* The type in which a matrix is held in memory. */
static enum dtype resident_type(const struct tensor *tensor)
{
    return tensor && !strcmp(tensor->dtype, "BF16") ? BF16 : F32;
}

static bool load_weights(struct model *m, const struct tensors *set, struct error *err)
{
    const struct tensor *embedding = tensors_find(set, EMBEDDING);
    if (!embedding)
        return fail(err, "%s: no tensor " EMBEDDING, m->source.folder);
    memcpy(m->file_type, embedding->dtype, sizeof m->file_type);
    enum dtype type = resident_type(embedding), head_type = resident_type(tensors_find(set, OUTPUT_HEAD));
    m->weights.blocks = xcalloc(m->config.layers, sizeof *m->weights.blocks);
    lay_out(m, type, head_type);
    if (m->memory.used > m->be->available(m->be))
        return fail(err, "%s: its weights need %zu MiB, and only %zu are free", m->source.name,
                    m->memory.used >> 20, m->be->available(m->be) >> 20) ||
               backend_too_small(m->be, err);
    if (!backend_allocate(m->be, &m->memory, err))
        return false;
    lay_out(m, type, head_type);
    fill_turns(m);
    return load_tensors(m, set, err);
}

bool model_open_weights(struct model *model, struct tensors *set, struct error *err)
{
    return model_source_get_weights(&model->source, err) &&
           tensors_add_model(set, model->source.folder, err) && identify(model, set, err) &&
           resolve_tied_head(model, set, err); /* last, since the id is of the files as they are */
}

bool model_load(struct model *model, struct backend *be, enum residence residence, struct error *err)
{
    model->be = be;
    if (!model_open_weights(model, &model->files, err))
        return false;
    if (model->config.native)
        return native_load(model, residence == WEIGHTS_TRAINED, err);
    if (residence == WEIGHTS_MAPPED && be->device == DEVICE_CPU)
        tensors_map(&model->files);
    return load_weights(model, &model->files, err);
}

enum dtype model_precision(const struct model *model, int asked)
{
    const struct weights *w = &model->weights;
    bool needs_fp32 = !model->config.native && (w->embedding.type != BF16 || w->head.type != BF16);
    enum dtype precision = backend_precision(model->be, asked < 0 && needs_fp32 ? F32 : asked);
    if (precision == BF16 && needs_fp32)
        note("in bf16 the weights of %s are rounded, which can erase part of their tuning",
             model->source.name);
    return precision;
}

void model_close(struct model *model)
{
    if (!model)
        return;
    backend_release(model->be, &model->memory);
    tensors_close(&model->files);
    tokenizer_close(model->tokenizer);
    model_source_close(&model->source);
    parameters_free(&model->parameters);
    free(model->weights.blocks);
    free(model->gradient.blocks);
    free(model);
}

void model_emit(const struct model *model, struct str *facts)
{
    emit_open(facts, "model", '{');
    model_source_emit(&model->source, facts);
    emit_string(facts, "id", model->id.hex);
    emit_string(facts, "architecture", model->config.family);
    emit_long(facts, "parameters", model->parameter_count);
    emit_long(facts, "vocabulary", model->config.vocabulary);
    emit_string(facts, "dtype", model->file_type);
    emit_string(facts, "tokenizer", model->tokenizer ? tokenizer_hash(model->tokenizer) : NULL);
    emit_close(facts, '}');
}
