/* Creates, loads and saves a tree network. */
#include "treenn/network.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/untrusted_file.h"

static void add_layers(struct treenn *net)
{
    int d = (int)net->config.width, m = (int)net->config.message_width,
        hidden = (int)net->config.hidden_width;
    const struct {
        const char *name;
        int inputs, outputs;
        bool biased;
    } layers[LAYERS] = {
        [EMBED_HIDDEN] = {"embed.hidden", treenn_feature_count(&net->config), hidden, true},
        [EMBED_OUT] = {"embed.out", hidden, d, true},
        [SLOT] = {"slot", d, d, true},
        [QUERY] = {"query", d, m, false},
        [KEY_VALUE] = {"key_value", d, 2 * m, false},
        [UPWARD] = {"upward", m, m, false},
        [DOWNWARD] = {"downward", d, m, false},
        [GRU_MESSAGE] = {"gru.message", m, 3 * d, true},
        [GRU_STATE] = {"gru.state", d, 3 * d, true},
        [HEAD_PARENT] = {"head.parent", d, hidden, true},
        [HEAD_SLOT] = {"head.slot", d, hidden, false},
        [HEAD_OUT] = {"head.out", hidden, 3, true},
    };
    for (int i = 0; i < LAYERS; i++)
        net->layers[i] = dense_add(&net->parameters, layers[i].name, layers[i].inputs, layers[i].outputs,
                                   layers[i].biased);
}

/* Called twice: first to measure the arena, and again once the arena has its memory. */
static void assign_buffers(struct treenn *net)
{
    struct parameters *set = &net->parameters;
    set->value = arena_mat(&net->weight_arena, F32, 1, (int)set->size);
    if (net->has_gradients)
        set->gradient = arena_mat(&net->weight_arena, F32, 1, (int)set->size);
    net->slot_encodings = arena_mat(&net->weight_arena, F32, MAX_SLOTS, (int)net->config.width);
}

/* Computes the Transformer's sinusoidal position encoding, with a child's slot as the position. */
static void upload_slot_encodings(const struct treenn *net)
{
    long half = net->config.width / 2;
    float *slot_encodings = xcalloc(mat_bytes(net->slot_encodings), 1);
    for (long i = 0; i < half; i++) {
        double frequency = pow(10000, -(double)i / (double)half);
        for (long slot = 0; slot < MAX_SLOTS; slot++) {
            slot_encodings[2 * slot * half + i] = (float)sin((double)slot * frequency);
            slot_encodings[(2 * slot + 1) * half + i] = (float)cos((double)slot * frequency);
        }
    }
    net->be->ops->upload(net->be, net->slot_encodings, slot_encodings);
    free(slot_encodings);
}

struct treenn *treenn_create(struct treenn_config config, struct backend *be, bool has_gradients,
                             struct error *err)
{
    struct treenn *net = xcalloc(1, sizeof *net);
    net->be = net->parameters.be = be;
    net->config = config;
    net->has_gradients = has_gradients;
    net->graph.config = &net->config;
    add_layers(net);
    assign_buffers(net);
    if (!backend_allocate(be, &net->weight_arena, err)) {
        treenn_close(net);
        return NULL;
    }
    assign_buffers(net);
    upload_slot_encodings(net);
    return net;
}

void treenn_initialise(struct treenn *net, uint64_t seed)
{
    struct rng rng = {seed};
    for (int i = 0; i < LAYERS; i++)
        dense_initialise(net->layers[i], &rng);
}

static bool compute_id(struct treenn *net, const char *folder, struct error *err)
{
    struct sha256 weights;
    struct str description = {0};
    char *path = xformat("%s/" TREENN_WEIGHTS, folder);
    bool ok = sha256_of_file(path, &weights, err);
    if (ok) {
        emit_open(&description, NULL, '{');
        treenn_config_emit(&net->config, &description);
        emit_string(&description, "weights", weights.hex);
        net->id = fingerprint_of(description.data);
    }
    free(path);
    str_free(&description);
    return ok;
}

struct treenn *treenn_load(const char *folder, struct backend *be, bool has_gradients, struct error *err)
{
    struct treenn_config config;
    if (!untrusted_files_check(folder, (const char *[]){"config.json", TREENN_WEIGHTS, NULL}, err) ||
        !treenn_config_load(&config, folder, err))
        return NULL;
    struct treenn *net = treenn_create(config, be, has_gradients, err);
    if (net && parameters_load(&net->parameters, net->parameters.value, folder, TREENN_WEIGHTS, err) &&
        compute_id(net, folder, err))
        return net;
    treenn_close(net);
    return NULL;
}

bool treenn_save(struct treenn *net, const char *folder, struct error *err)
{
    return folder_create(folder, err) &&
           parameters_save(&net->parameters, net->parameters.value, folder, TREENN_WEIGHTS, err) &&
           treenn_config_save(&net->config, folder, err);
}

void treenn_close(struct treenn *net)
{
    if (!net)
        return;
    backend_release(net->be, &net->weight_arena);
    backend_release(net->be, &net->pass_arena);
    backend_release(net->be, &net->encoding_arena);
    parameters_free(&net->parameters);
    message_graph_free(&net->graph);
    free(net->tree_steps);
    free(net);
}

int treenn_width(const struct treenn *net)
{
    return (int)net->config.width;
}

struct fingerprint treenn_id(const struct treenn *net)
{
    return net->id;
}

struct parameters *treenn_parameters(struct treenn *net)
{
    return &net->parameters;
}

/* Allocates a quarter more than is needed, so that later passes of a similar size allocate nothing. */
bool treenn_reserve(struct treenn *net, struct arena *arena, size_t bytes, struct error *err)
{
    arena->used = 0;
    if (arena->base && bytes <= arena->size)
        return true;
    backend_release(net->be, arena);
    size_t limit = backend_limit(net->be, net->memory_limit),
           available = limit - MIN(limit, net->be->allocated);
    if (bytes > available) {
        error_set(err, "a pass of the tree network needs %zu MiB, but only %zu MiB is available",
                  CEIL_DIV(bytes, 1 << 20), available >> 20);
        return backend_explain_no_memory(net->be, err);
    }
    arena->used = MIN(bytes + bytes / 4, available);
    return backend_allocate(net->be, arena, err);
}
