/* Making, loading and saving a TreeNN. */
#include "treenn/network.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/untrusted_file.h"

static void add_layers(struct treenn *net)
{
    int d = (int)net->shape.width, m = (int)net->shape.message_width, hidden = (int)net->shape.hidden_width;
    const struct {
        const char *name;
        int inputs, outputs;
        bool biased;
    } layers[LAYERS] = {
        [EMBED_HIDDEN] = {"embed.hidden", treenn_config_features(&net->shape), hidden, true},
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

static void lay_out(struct treenn *net)
{
    struct parameters *set = &net->parameters;
    set->value = arena_mat(&net->fixed, F32, 1, (int)set->size);
    if (net->learns)
        set->gradient = arena_mat(&net->fixed, F32, 1, (int)set->size);
    net->waves = arena_mat(&net->fixed, F32, MAX_SLOTS, (int)net->shape.width);
}

static void upload_waves(const struct treenn *net)
{
    long half = net->shape.width / 2;
    float *waves = xcalloc(mat_bytes(net->waves), 1);
    for (long i = 0; i < half; i++) {
        double pace = pow(10000, -(double)i / (double)half);
        for (long slot = 0; slot < MAX_SLOTS; slot++) {
            waves[2 * slot * half + i] = (float)sin((double)slot * pace);
            waves[(2 * slot + 1) * half + i] = (float)cos((double)slot * pace);
        }
    }
    net->be->ops->upload(net->be, net->waves, waves);
    free(waves);
}

struct treenn *treenn_create(struct treenn_config shape, struct backend *be, bool learns, struct error *err)
{
    struct treenn *net = xcalloc(1, sizeof *net);
    net->be = net->parameters.be = be;
    net->shape = shape;
    net->learns = learns;
    net->graph.shape = &net->shape;
    add_layers(net);
    lay_out(net);
    if (!backend_allocate(be, &net->fixed, err)) {
        treenn_close(net);
        return NULL;
    }
    lay_out(net);
    upload_waves(net);
    return net;
}

void treenn_initialise(struct treenn *net, uint64_t seed)
{
    struct rng rng = {seed};
    for (int i = 0; i < LAYERS; i++)
        dense_initialise(net->layers[i], &rng);
}

static bool identify(struct treenn *net, const char *folder, struct error *err)
{
    struct sha256 weights;
    struct str description = {0};
    char *path = xformat("%s/" TREENN_WEIGHTS, folder);
    bool ok = sha256_of_file(path, &weights, err);
    if (ok) {
        emit_open(&description, NULL, '{');
        treenn_config_emit(&net->shape, &description);
        emit_string(&description, "weights", weights.hex);
        net->id = fingerprint_of(description.data);
    }
    free(path);
    str_free(&description);
    return ok;
}

struct treenn *treenn_load(const char *folder, struct backend *be, bool learns, struct error *err)
{
    struct treenn_config shape;
    if (!untrusted_files_check(folder, (const char *[]){"config.json", TREENN_WEIGHTS, NULL}, err) ||
        !treenn_config_load(&shape, folder, err))
        return NULL;
    struct treenn *net = treenn_create(shape, be, learns, err);
    if (net && parameters_load(&net->parameters, net->parameters.value, folder, TREENN_WEIGHTS, err) &&
        identify(net, folder, err))
        return net;
    treenn_close(net);
    return NULL;
}

bool treenn_save(struct treenn *net, const char *folder, struct error *err)
{
    return folder_create(folder, err) &&
           parameters_save(&net->parameters, net->parameters.value, folder, TREENN_WEIGHTS, err) &&
           treenn_config_save(&net->shape, folder, err);
}

void treenn_close(struct treenn *net)
{
    if (!net)
        return;
    backend_release(net->be, &net->fixed);
    backend_release(net->be, &net->growing);
    backend_release(net->be, &net->encodings);
    parameters_free(&net->parameters);
    message_graph_free(&net->graph);
    free(net->tree_steps);
    free(net);
}

int treenn_width(const struct treenn *net)
{
    return (int)net->shape.width;
}

struct fingerprint treenn_id(const struct treenn *net)
{
    return net->id;
}

struct parameters *treenn_parameters(struct treenn *net)
{
    return &net->parameters;
}

/* It takes a quarter more than is needed, so that passes of about one size soon allocate nothing. */
bool treenn_make_room(struct treenn *net, struct arena *arena, size_t bytes, struct error *err)
{
    arena->used = 0;
    if (arena->base && bytes <= arena->size)
        return true;
    backend_release(net->be, arena);
    size_t limit = backend_limit(net->be, net->memory_limit), left = limit - MIN(limit, net->be->allocated);
    if (bytes > left) {
        error_set(err, "a pass of the tree network needs %zu MiB, and there is room for %zu",
                  CEIL_DIV(bytes, 1 << 20), left >> 20);
        return backend_too_small(net->be, err);
    }
    arena->used = MIN(bytes + bytes / 4, left);
    return backend_allocate(net->be, arena, err);
}
