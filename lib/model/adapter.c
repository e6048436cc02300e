#include "model/adapter.h"

#include <limits.h>
#include <math.h>

#include "base/hash.h"
#include "base/memory.h"

float lora_scale(struct lora_shape shape)
{
    return (float)(shape.alpha / (shape.use_rslora ? sqrt(shape.rank) : shape.rank));
}

char *lora_tensor_name(const struct model_config *config, int layer, enum projection projection, char factor)
{
    return xformat("base_model.model.model.layers.%d.%s.lora_%c.weight", layer,
                   projection_slice(config, projection).name, factor);
}

/* Lists the adapted projections of one linear layer in `parts`, and returns their number. */
static int adapted_parts(const struct adapter *a, int layer, enum linear linear, enum projection parts[3])
{
    int count = 0;
    for (enum projection p = 0; p < PROJECTIONS; p++)
        if (a->adapted[layer * PROJECTIONS + p] && projection_slice(&a->model->config, p).linear == linear)
            parts[count++] = p;
    return count;
}

/* Lists a linear layer's As and then its Bs. The As are adjacent, so that one matrix product computes all
 * their gradients. */
static void list_parameters(struct adapter *a, int layer, enum linear linear)
{
    const struct model_config *c = &a->model->config;
    enum projection parts[3];
    int count = adapted_parts(a, layer, linear, parts);
    for (int i = 0; i < count; i++)
        parameters_add(&a->parameters, lora_tensor_name(c, layer, parts[i], 'A'), a->shape.rank,
                       projection_slice(c, parts[i]).inputs, false)
            ->hidden = true;
    for (int i = 0; i < count; i++)
        parameters_add(&a->parameters, lora_tensor_name(c, layer, parts[i], 'B'), a->shape.rank,
                       projection_slice(c, parts[i]).outputs, true)
            ->hidden = true;
}

/* Takes one linear layer's working copies from the arena, and sets up its views. `as` points to the layer's
 * first parameter. Returns the first parameter of the next linear layer. */
static struct parameter *place_lora(struct adapter *a, int layer, enum linear linear, enum dtype precision,
                                    struct parameter *a_factors)
{
    const struct model_config *c = &a->model->config;
    struct lora *lora = &a->loras[layer][linear];
    enum projection parts[3];
    int count = lora->parts = adapted_parts(a, layer, linear, parts), rank = a->shape.rank;
    if (!count)
        return a_factors;
    struct parameter *b_factors = a_factors + count;
    lora->a = arena_mat(&a->memory, precision, count * rank, linear_slice(c, linear).inputs);
    lora->b = arena_mat(&a->memory, precision, count * rank, linear_slice(c, linear).outputs);
    lora->da = mat_rows(parameter_view(a->parameters.gradient, a_factors), 0, count * rank);
    for (int i = 0; i < count; i++) {
        struct projection_slice slice = projection_slice(c, parts[i]);
        a_factors[i].working = mat_rows(lora->a, i * rank, rank);
        b_factors[i].working = mat_cols(mat_rows(lora->b, i * rank, rank), slice.first, slice.outputs);
        lora->part[i] = (struct lora_part){slice.first, b_factors[i].working,
                                           parameter_view(a->parameters.gradient, &b_factors[i])};
    }
    return b_factors + count;
}

/* Runs twice: on an empty arena to count the bytes, and again once they are allocated. */
static void place_buffers(struct adapter *a, enum dtype precision, bool trainable)
{
    struct parameters *set = &a->parameters;
    set->value = arena_mat(&a->memory, F32, 1, (int)set->size);
    set->gradient = trainable ? arena_mat(&a->memory, F32, 1, (int)set->size) : NO_MAT;
    struct parameter *next = set->list;
    for (int layer = 0; layer < a->model->config.layers; layer++)
        for (enum linear linear = 0; linear < LINEARS; linear++)
            next = place_lora(a, layer, linear, precision, next);
}

struct adapter *adapter_create(const struct model *model, struct lora_shape shape, const bool *adapted,
                               enum dtype precision, bool trainable, struct error *err)
{
    int layers = model->config.layers;
    struct adapter *a = xcalloc(1, sizeof *a);
    *a = (struct adapter){
        .model = model,
        .shape = shape,
        .scale = lora_scale(shape),
        .adapted = xcalloc(layers * PROJECTIONS, sizeof(bool)),
        .loras = xcalloc(layers, sizeof *a->loras),
        .parameters.be = model->be,
    };
    for (int i = 0; i < layers * PROJECTIONS; i++)
        a->adapted[i] = !adapted || adapted[i];
    for (int layer = 0; layer < layers; layer++)
        for (enum linear linear = 0; linear < LINEARS; linear++)
            list_parameters(a, layer, linear);

    if (a->parameters.size <= INT_MAX || fail(err, "a rank of %d is too high for this model", shape.rank)) {
        place_buffers(a, precision, trainable);
        if (backend_allocate(model->be, &a->memory, err)) {
            place_buffers(a, precision, trainable);
            return a;
        }
    }
    adapter_free(a);
    return NULL;
}

void adapter_free(struct adapter *adapter)
{
    if (!adapter)
        return;
    backend_release(adapter->model->be, &adapter->memory);
    parameters_free(&adapter->parameters);
    free(adapter->adapted);
    free(adapter->loras);
    free(adapter);
}

void adapter_randomise(struct adapter *adapter, uint64_t seed)
{
    struct parameters *set = &adapter->parameters;
    for (const struct parameter *p = set->list; p < set->list + set->count; p++) {
        if (p->saved_transposed) /* every B stays zero */
            continue;
        struct rng rng = {hash_string(seed, p->name)};
        float *values = xcalloc((size_t)p->rows * p->cols, sizeof *values);
        for (long i = 0; i < (long)p->rows * p->cols; i++)
            values[i] = (float)((2 * rng_uniform(&rng) - 1) / sqrt(p->cols));
        set->be->ops->upload(set->be, parameter_view(set->value, p), values);
        free(values);
    }
    parameters_sync(set);
}
