#include "treenn/shape.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/options.h"

bool shape_check(const struct treenn_shape *shape, struct error *err)
{
    if (shape->width % 2)
        return fail(err, "the width must be even, and is %ld", shape->width);
    return shape->message_width % shape->heads == 0 ||
           fail(err, "%ld heads cannot share a message of width %ld", shape->heads, shape->message_width);
}

void shape_emit(const struct treenn_shape *shape, struct str *out)
{
    emit_long(out, "width", shape->width);
    emit_long(out, "message_width", shape->message_width);
    emit_long(out, "heads", shape->heads);
    emit_long(out, "hidden_width", shape->hidden_width);
    emit_long(out, "rounds", shape->rounds);
    emit_choice(out, "sweep", SWEEP_WORDS, shape->sweep);
    emit_choice(out, "features", FEATURE_WORDS, shape->features);
}

bool shape_save(const struct treenn_shape *shape, const char *folder, struct error *err)
{
    struct str text = {0};
    emit_open(&text, NULL, '{');
    emit_long(&text, "treenn_version", TREENN_VERSION);
    shape_emit(shape, &text);
    str_puts(&text, "}\n");
    bool ok = file_write_in(folder, "config.json", &text, err);
    str_free(&text);
    return ok;
}

static bool read_size(struct json config, const char *key, long most, long *size, struct error *err)
{
    return (json_long(json_get(config, key), size) && *size >= 1 && *size <= most) ||
           fail(err, "%s must be a whole number from 1 to %ld", key, most);
}

static bool read_word(struct json config, const char *key, const char *words, int *index, struct error *err)
{
    char word[16];
    *index = json_chars(json_get(config, key), word, sizeof word) ? choice_index(words, word) : -1;
    return *index >= 0 || fail(err, "%s must be one of %s", key, words);
}

static bool read_shape(struct treenn_shape *shape, struct json config, struct error *err)
{
    long version;
    if (!json_long(json_get(config, "treenn_version"), &version))
        return fail(err, "treenn_version is missing, so this is no model of tree-train's");
    if (version != TREENN_VERSION)
        return fail(err, "a tree network of version %ld needs a newer chesspipe", version);
    return read_size(config, "width", MAX_TREENN_WIDTH, &shape->width, err) &&
           read_size(config, "message_width", MAX_TREENN_WIDTH, &shape->message_width, err) &&
           read_size(config, "heads", MAX_TREENN_WIDTH, &shape->heads, err) &&
           read_size(config, "hidden_width", MAX_TREENN_WIDTH, &shape->hidden_width, err) &&
           read_size(config, "rounds", MAX_ROUNDS, &shape->rounds, err) &&
           read_word(config, "sweep", SWEEP_WORDS, &shape->sweep, err) &&
           read_word(config, "features", FEATURE_WORDS, &shape->features, err) && shape_check(shape, err);
}

bool shape_load(struct treenn_shape *shape, const char *folder, struct error *err)
{
    struct json_doc doc = {0};
    char *path = xformat("%s/config.json", folder);
    bool ok =
        json_load(&doc, path, err) && (read_shape(shape, json_root(&doc), err) || fail_in(err, "%s", path));
    free(path);
    json_free(&doc);
    return ok;
}
