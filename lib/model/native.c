#include "model/native.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/draft.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/memory.h"
#include "model/native_config.h"
#include "text/characters.h"
#include "text/squares.h"

/* AdamW moves a parameter by about the learning rate a step, and a bias has much farther to go than a weight.
 */
static const float BIAS_SCALE = 10;

static const char *const linear_names[LINEARS] = {"attn.c_attn", "attn.c_proj", "mlp.c_fc", "mlp.c_proj"};

/* Walks the parameters in their order: the first time to list them, and later to view them in `flat`. */
struct walk {
    struct parameters *set;
    struct mat flat;
    int next;
};

/* Takes `name`. GPT-2's files have the hidden matrices transposed. */
static struct mat parameter(struct walk *walk, char *name, int rows, int cols, bool hidden)
{
    if (walk->next == walk->set->count)
        parameters_add(walk->set, name, rows, cols, hidden)->hidden = hidden;
    else
        free(name);
    return parameter_in(walk->flat, &walk->set->list[walk->next++]);
}

static struct mat norm(struct walk *walk, char *name, int width)
{
    struct mat weight = parameter(walk, name, 1, width, false);
    walk->set->list[walk->next - 1].vector = true;
    return weight;
}

static void view(struct weights *w, struct parameters *set, struct mat flat, const struct model_config *c)
{
    struct walk walk = {set, flat, 0};
    int width = c->width;
    w->head = w->embedding =
        parameter(&walk, xstrdup(NATIVE_EMBEDDING), c->board ? SQUARE_TOKENS : c->vocabulary, width, false);
    w->positions = parameter(&walk, xstrdup("transformer.wpe.weight"), c->max_path, width, false);
    for (int layer = 0; layer < c->layers; layer++)
        for (enum linear i = 0; i < LINEARS; i++)
            w->blocks[layer].weight[i] =
                parameter(&walk, xformat("transformer.h.%d.%s.weight", layer, linear_names[i]),
                          linear_place(c, i).outputs, linear_place(c, i).inputs, true);
    if (c->board) {
        w->head = parameter(&walk, xstrdup("policy.weight"), 2 * width + UNDERPROMOTIONS, width, false);
        w->offsets =
            parameter(&walk, xstrdup("offset_bias.weight"), c->layers * c->heads, SQUARE_OFFSETS, false);
    }
    for (int layer = 0; layer < c->layers; layer++) {
        w->blocks[layer].attention_norm = norm(&walk, xformat("transformer.h.%d.ln_1.weight", layer), width);
        w->blocks[layer].mlp_norm = norm(&walk, xformat("transformer.h.%d.ln_2.weight", layer), width);
    }
    w->final_norm = norm(&walk, xstrdup("transformer.ln_f.weight"), width);
}

static void lay_out(struct model *m, bool trainable)
{
    const struct model_config *c = &m->config;
    struct parameters *set = &m->parameters;
    if (c->board) {
        m->pair_offsets = arena_mat(&m->memory, F32, SQUARE_OFFSETS, SQUARE_PAIRS);
        m->weights.biases = arena_mat(&m->memory, F32, c->layers * c->heads, SQUARE_PAIRS);
    }
    set->value = arena_mat(&m->memory, F32, 1, (int)set->size);
    view(&m->weights, set, set->value, c);
    if (!trainable)
        return;
    if (c->board)
        m->gradient.biases = arena_mat(&m->memory, F32, c->layers * c->heads, SQUARE_PAIRS);
    set->gradient = arena_mat(&m->memory, F32, 1, (int)set->size);
    view(&m->gradient, set, set->gradient, c);
}

static void mark_pair_offsets(struct model *m)
{
    float(*ones)[SQUARE_PAIRS] = xcalloc(SQUARE_OFFSETS, sizeof *ones);
    for (int key = 0; key < SQUARES; key++)
        for (int query = 0; query < SQUARES; query++)
            ones[square_offset(query, key)][key * SQUARES + query] = 1;
    m->be->ops->upload(m->be, m->pair_offsets, ones);
    free(ones);
}

static bool allocate(struct model *m, bool trainable, struct error *err)
{
    m->parameters.be = m->be;
    m->weights.blocks = xcalloc(m->config.layers, sizeof *m->weights.blocks);
    m->gradient.blocks = xcalloc(m->config.layers, sizeof *m->gradient.blocks);
    view(&m->weights, &m->parameters, NO_MAT, &m->config);
    m->parameter_count = m->parameters.size;
    strcpy(m->file_type, "F32");
    lay_out(m, trainable);
    if (!backend_allocate(m->be, &m->memory, err))
        return false;
    lay_out(m, trainable);
    if (m->config.board)
        mark_pair_offsets(m);
    return true;
}

/* transformers can train the biases that a char model's file holds for its sake, and we would ignore them. */
static bool check_biases(const struct tensors *set, struct error *err)
{
    for (const struct tensor *t = set->list; t < set->list + set->count && !err->failed; t++) {
        const char *end = strrchr(t->name, '.');
        if (!end || strcmp(end, ".bias") != 0 || t->dimensions != 1)
            continue;
        if (!tensors_need(set, t->name, mat_over(NULL, F32, 1, (int)t->cols), err))
            return false;
        float *bias = xcalloc(t->cols, sizeof *bias);
        bool ok = tensors_read_rows(set, t, 0, 1, bias, err);
        for (long i = 0; ok && i < t->cols; i++)
            ok = bias[i] == 0 || fail(err, "%s: %s is not zero, and biases are not supported",
                                      set->files[t->file].path, t->name);
        free(bias);
    }
    return !err->failed;
}

static bool check_depth(const struct model *model, struct error *err)
{
    char *beyond = xformat("transformer.h.%d.ln_1.weight", model->config.layers);
    if (tensors_find(&model->files, beyond))
        error_set(err, "%s: it has %s, and so more layers than n_layer", model->source.folder, beyond);
    free(beyond);
    return !err->failed;
}

bool native_load(struct model *model, bool trainable, struct error *err)
{
    if (!check_biases(&model->files, err) || !check_depth(model, err) || !allocate(model, trainable, err) ||
        !parameters_take(&model->parameters, model->parameters.value, &model->files, err))
        return false;
    native_spread_biases(model);
    return true;
}

static void fill(const struct model *model, struct mat m, double mean, double deviation, struct rng *rng)
{
    float *values = xcalloc(mat_bytes(m), 1);
    for (long i = 0; i < (long)m.rows * m.cols; i++) {
        double radius = sqrt(-2 * log(1 - rng_uniform(rng)));
        values[i] = (float)(mean + deviation * radius * cos(2 * M_PI * rng_uniform(rng)));
    }
    model->be->ops->upload(model->be, m, values);
    free(values);
}

/* A char model begins as GPT-2 does, and a board model at the scales of PyTorch's layers. */
static void randomise(struct model *model, uint64_t seed)
{
    const struct model_config *c = &model->config;
    const struct weights *w = &model->weights;
    struct rng rng = {seed};
    fill(model, w->embedding, 0, c->board ? 1 : 0.02, &rng);
    fill(model, w->positions, 0, c->board ? 1 : 0.02, &rng);
    fill(model, w->final_norm, 1, 0, &rng);
    if (c->board)
        fill(model, w->head, 0, 1 / sqrt(3 * c->width), &rng);
    for (const struct block *b = w->blocks; b < w->blocks + c->layers; b++) {
        fill(model, b->attention_norm, 1, 0, &rng);
        fill(model, b->mlp_norm, 1, 0, &rng);
        for (enum linear i = 0; i < LINEARS; i++) {
            double gpt2 = i == OUT || i == DOWN ? 0.02 / sqrt(2 * c->layers) : 0.02;
            fill(model, b->weight[i], 0, c->board ? 1 / sqrt(3 * b->weight[i].cols) : gpt2, &rng);
        }
    }
}

bool native_is_trained(const struct model *model, bool *trained, struct error *err)
{
    struct mat final_norm = model->weights.final_norm;
    float *weights = xcalloc(final_norm.cols, sizeof *weights);
    bool ok = model->be->ops->download(model->be, weights, final_norm, err);
    *trained = false;
    for (int i = 0; i < final_norm.cols; i++)
        *trained |= weights[i] != 1;
    free(weights);
    return ok;
}

void native_spread_biases(const struct model *m)
{
    const struct product spread = {m->weights.offsets, m->pair_offsets};
    if (m->config.board)
        m->be->ops->matmul(m->be, m->weights.biases, NO_MAT, BIAS_SCALE, &spread, 1);
}

void native_collect_biases(const struct model *m)
{
    const struct product collected = {m->gradient.biases, mat_t(m->pair_offsets)};
    if (!m->config.board)
        return;
    m->be->ops->matmul(m->be, m->gradient.offsets, m->gradient.offsets, BIAS_SCALE, &collected, 1);
    m->be->ops->zero(m->be, m->gradient.biases);
}

/* To transformers every product and norm of GPT-2 has a bias, so a char model's file has one of zeros. */
static bool save_weights(const struct model *model, const char *folder, struct error *err)
{
    const struct parameters *set = &model->parameters;
    struct named_mat *list = xcalloc(2 * set->count, sizeof *list);
    int count = set->count;
    for (int i = 0; i < set->count; i++) {
        const struct parameter *p = &set->list[i];
        list[i] = parameter_as_saved(set->value, p);
        if (!model->config.board && (p->vector || p->saved_transposed))
            list[count++] =
                (struct named_mat){xformat("%.*sbias", (int)(strlen(p->name) - strlen("weight")), p->name),
                                   mat_over(NULL, F32, 1, list[i].mat.cols), true};
    }
    char *path = xformat("%s/" NATIVE_WEIGHTS, folder);
    bool ok = tensors_save(path, model->be, list, count, err);
    while (count > set->count)
        free((char *)list[--count].name);
    free(list);
    free(path);
    return ok;
}

bool native_save(const struct model *model, const char *folder, struct error *err)
{
    return native_config_save(&model->config, folder, err) &&
           (model->config.board || characters_save_tokenizer(folder, err)) &&
           save_weights(model, folder, err);
}

long native_create(const struct model_config *config, uint64_t seed, const char *folder, struct error *err)
{
    struct draft draft = {.over_empty = true};
    struct model *model = xcalloc(1, sizeof *model);
    struct backend *be = model->be = backend_open(DEVICE_CPU, UNUSABLE_CARD_NOTED, 1, err);
    model->config = *config;
    if (be && allocate(model, false, err) && draft_begin(&draft, folder, "saving", err)) {
        randomise(model, seed);
        if (native_save(model, draft.folder, err))
            draft_commit(&draft, err);
    }
    long parameters = model->parameter_count;
    model_close(model);
    backend_close(be);
    draft_end(&draft);
    return parameters;
}
