#include "treenn/treenn_config.h"

#include "base/file.h"
#include "base/options.h"
#include "base/version_check.h"

// clang-format off
/* The keys of config.json. Their names and order are hashed into a network's id. */
#define CONFIG_FIELDS(s) \
    OPT_LONG("width", &(s)->width, 1, MAX_TREENN_WIDTH, ""), \
    OPT_LONG("message_width", &(s)->message_width, 1, MAX_TREENN_WIDTH, ""), \
    OPT_LONG("heads", &(s)->heads, 1, MAX_TREENN_WIDTH, ""), \
    OPT_LONG("hidden_width", &(s)->hidden_width, 1, MAX_TREENN_WIDTH, ""), \
    OPT_LONG("rounds", &(s)->rounds, 1, MAX_ROUNDS, ""), \
    OPT_CHOICE("sweep", &(s)->sweep, SWEEP_WORDS, ""), \
    OPT_CHOICE("features", &(s)->features, FEATURE_WORDS, "")
// clang-format on

bool treenn_config_check(const struct treenn_config *config, struct error *err)
{
    if (config->width % 2)
        return fail(err, "the width must be even, and is %ld", config->width);
    return config->message_width % config->heads == 0 ||
           fail(err, "the number of heads, %ld, must divide the message width, %ld", config->heads,
                config->message_width);
}

void treenn_config_emit(const struct treenn_config *config, struct str *out)
{
    struct treenn_config copy = *config;
    options_emit((struct option[]){CONFIG_FIELDS(&copy), OPT_END}, out);
}

bool treenn_config_save(const struct treenn_config *config, const char *folder, struct error *err)
{
    struct str text = {0};
    emit_open(&text, NULL, '{');
    emit_long(&text, "treenn_version", TREENN_VERSION);
    treenn_config_emit(config, &text);
    str_puts(&text, "}\n");
    bool ok = file_write_in(folder, "config.json", &text, err);
    str_free(&text);
    return ok;
}

static bool read_config(void *context, struct json json, struct error *err)
{
    struct treenn_config *config = context;
    long version;
    if (!json_long(json_get(json, "treenn_version"), &version))
        return fail(err, "treenn_version is missing, so this is not a model from tree-train");
    if (!version_check("treenn_version", version, TREENN_VERSION, err))
        return false;
    return options_read((struct option[]){CONFIG_FIELDS(config), OPT_END}, json, err) &&
           treenn_config_check(config, err);
}

bool treenn_config_load(struct treenn_config *config, const char *folder, struct error *err)
{
    return json_read_file(folder, "config.json", read_config, config, err);
}
