#include "treenn/treenn_config.h"

#include "base/file.h"
#include "base/options.h"
#include "base/version_check.h"

// clang-format off
#define SHAPE_ITEMS(s) \
    OPT_LONG("width", &(s)->width, 1, MAX_TREENN_WIDTH, ""), \
    OPT_LONG("message_width", &(s)->message_width, 1, MAX_TREENN_WIDTH, ""), \
    OPT_LONG("heads", &(s)->heads, 1, MAX_TREENN_WIDTH, ""), \
    OPT_LONG("hidden_width", &(s)->hidden_width, 1, MAX_TREENN_WIDTH, ""), \
    OPT_LONG("rounds", &(s)->rounds, 1, MAX_ROUNDS, ""), \
    OPT_CHOICE("sweep", &(s)->sweep, SWEEP_WORDS, ""), \
    OPT_CHOICE("features", &(s)->features, FEATURE_WORDS, "")
// clang-format on

bool treenn_config_check(const struct treenn_config *shape, struct error *err)
{
    if (shape->width % 2)
        return fail(err, "the width must be even, and is %ld", shape->width);
    return shape->message_width % shape->heads == 0 ||
           fail(err, "%ld heads cannot share a message of width %ld", shape->heads, shape->message_width);
}

void treenn_config_emit(const struct treenn_config *shape, struct str *out)
{
    struct treenn_config copy = *shape;
    options_emit((struct option[]){SHAPE_ITEMS(&copy), OPT_END}, out);
}

bool treenn_config_save(const struct treenn_config *shape, const char *folder, struct error *err)
{
    struct str text = {0};
    emit_open(&text, NULL, '{');
    emit_long(&text, "treenn_version", TREENN_VERSION);
    treenn_config_emit(shape, &text);
    str_puts(&text, "}\n");
    bool ok = file_write_in(folder, "config.json", &text, err);
    str_free(&text);
    return ok;
}

static bool read_shape(void *context, struct json config, struct error *err)
{
    struct treenn_config *shape = context;
    long version;
    if (!json_long(json_get(config, "treenn_version"), &version))
        return fail(err, "treenn_version is missing, so this is no model of tree-train's");
    if (!version_check("treenn_version", version, TREENN_VERSION, err))
        return false;
    return options_read((struct option[]){SHAPE_ITEMS(shape), OPT_END}, config, err) &&
           treenn_config_check(shape, err);
}

bool treenn_config_load(struct treenn_config *shape, const char *folder, struct error *err)
{
    return json_read_file(folder, "config.json", read_shape, shape, err);
}
