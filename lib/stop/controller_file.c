#include "stop/controller_file.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/untrusted_file.h"
#include "base/version_check.h"

#define WEIGHTS_FILE "model.safetensors"

// clang-format off
/* These names are stored keys, in controller.json and in a checkpoint's settings. */
#define CONFIG_FIELDS(config) \
    OPT_CHOICE("method", &(config)->method, STOP_METHOD_WORDS, ""), \
    OPT_CHOICE("features", &(config)->features, STOP_FEATURE_WORDS, ""), \
    OPT_CHOICE("target", &(config)->probe_target, PROBE_TARGET_WORDS, ""), \
    OPT_FLAG("with-nodes", &(config)->with_nodes, ""), \
    OPT_FLAG("timeless", &(config)->hide_steps_left, ""), \
    OPT_FLAG("unfrozen", &(config)->unfrozen, ""), \
    OPT_LONG("layers", &(config)->layers, 0, MLP_MAX_LAYERS, ""), \
    OPT_LONG("width", &(config)->width, 1, MLP_MAX_WIDTH, "")
// clang-format on

void controller_config_emit(struct controller_config config, struct str *out)
{
    options_emit((struct option[]){CONFIG_FIELDS(&config), OPT_END}, out);
}

static void emit_floats(struct str *out, const char *key, const float *values, int count)
{
    emit_open(out, key, '[');
    for (int i = 0; i < count; i++)
        emit_double(out, NULL, values[i]);
    emit_close(out, ']');
}

bool controller_save(struct controller *c, const char *folder, struct error *err)
{
    struct str text = {0};
    emit_open(&text, NULL, '{');
    emit_long(&text, "controller_version", CONTROLLER_VERSION);
    controller_config_emit(c->config, &text);
    episode_source_emit(&c->source, &text);
    emit_floats(&text, "mean", c->mean, c->inputs);
    emit_floats(&text, "scale", c->scale, c->inputs);
    str_puts(&text, "}\n");
    char *encoder_folder = xformat("%s/encoder", folder);
    const struct parameters *set = &c->mlp.parameters;
    bool ok =
        file_write_in(folder, CONTROLLER_FILE, &text, err) &&
        parameters_save(set, set->value, folder, WEIGHTS_FILE, err) &&
        (!c->encoder || (folder_create(encoder_folder, err) && treenn_save(c->encoder, encoder_folder, err)));
    free(encoder_folder);
    str_free(&text);
    return ok;
}

static bool read_config(struct json json, struct controller *c, struct error *err)
{
    long version = 0;
    if (!json_long(json_get(json, "controller_version"), &version))
        return fail(err, "controller_version is missing");
    if (!version_check("controller_version", version, CONTROLLER_VERSION, err))
        return false;
    json_chars(json_get(json, "search_id"), c->source.search_id, sizeof c->source.search_id);
    json_chars(json_get(json, "cost_model"), c->source.cost_model, sizeof c->source.cost_model);
    if (!options_read((struct option[]){CONFIG_FIELDS(&c->config), OPT_END}, json, err))
        return false;
    return c->config.features != FEATURES_ORACLE ||
           fail(err, "this is a control, trained with --features oracle, and cannot be used as a rule");
}

static bool read_floats(struct json json, const char *key, float *values, int count, struct error *err)
{
    struct json list = json_get(json, key), item = json_first(list);
    double number;
    int i = 0;
    for (; i < count && json_double(item, &number) && fabs(number) < 1e30; item = json_next(item))
        values[i++] = (float)number;
    return (i == count && !item.doc) || fail(err, "%s is not a list of %d numbers", key, count);
}

static bool compute_id(const struct controller *c, const char *config_text, const char *folder,
                       struct fingerprint *id, struct error *err)
{
    struct sha256 sum;
    char *weights = xformat("%s/" WEIGHTS_FILE, folder);
    bool ok = sha256_of_file(weights, &sum, err);
    char *all =
        xformat("%s %s %s", config_text, ok ? sum.hex : "", c->encoder ? treenn_id(c->encoder).hex : "");
    *id = fingerprint_of(all);
    free(all);
    free(weights);
    return ok;
}

bool controller_load(struct controller *c, struct fingerprint *id, const char *folder, struct backend *be,
                     struct error *err)
{
    static const char *const files[] = {CONTROLLER_FILE, WEIGHTS_FILE, "encoder/config.json",
                                        "encoder/model.safetensors", NULL};
    struct json_doc doc = {0};
    char *path = xformat("%s/" CONTROLLER_FILE, folder), *encoder_folder = xformat("%s/encoder", folder);
    const struct parameters *set = &c->mlp.parameters;
    bool ok = untrusted_files_check(folder, files, err) && json_load(&doc, path, err) &&
              (read_config(json_root(&doc), c, err) || fail_in(err, "%s", path)) &&
              (c->config.features != FEATURES_ENCODING ||
               (c->encoder = treenn_load(encoder_folder, be, false, err))) &&
              controller_open(c, be, 0, err) &&
              ((read_floats(json_root(&doc), "mean", c->mean, c->inputs, err) &&
                read_floats(json_root(&doc), "scale", c->scale, c->inputs, err)) ||
               fail_in(err, "%s", path)) &&
              parameters_load(set, set->value, folder, WEIGHTS_FILE, err) &&
              compute_id(c, doc.text, folder, id, err);
    json_free(&doc);
    free(path);
    free(encoder_folder);
    return ok;
}
