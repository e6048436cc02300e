#include "report/provenance.h"

#include "base/emit.h"
#include "base/memory.h"
#include "base/version_check.h"
#include "render/table.h"
#include "stream/manifest.h"

bool provenance_read(struct provenance *provenance, const char *path, struct error *err)
{
    provenance->manifests = xrealloc(provenance->manifests, provenance->count + 1, sizeof(struct json_doc));
    struct json_doc *doc = &provenance->manifests[provenance->count++];
    *doc = (struct json_doc){0};
    long version;
    if (!json_load(doc, path, err))
        return false;
    if (!json_long(json_get(json_root(doc), "manifest_version"), &version))
        return fail(err, "%s: not a chesspipe manifest", path);
    return version_check("manifest_version", version, MANIFEST_VERSION, err) || fail_in(err, "%s", path);
}

void provenance_free(struct provenance *provenance)
{
    for (int i = 0; i < provenance->count; i++)
        json_free(&provenance->manifests[i]);
    free(provenance->manifests);
}

static bool read_id(struct json manifest, const char *object, const char *key, char id[static 64])
{
    return json_chars(json_get(json_get(manifest, object), key), id, 64);
}

/* A player's or a training run's manifest applies to the groups with that player_id or run_id. An engine's
 * manifest applies to every group except those that name only other engines as teacher or judge. Any other
 * manifest applies to every group. */
static bool applies_to(struct json manifest, struct json summary)
{
    char id[64];
    if (read_id(manifest, "player", "id", id))
        return json_equals(json_get(summary, "player_id"), id);
    if (read_id(manifest, "training", "run_id", id))
        return json_equals(json_get(summary, "run_id"), id);
    struct json teacher = json_get(summary, "teacher_id"), judge = json_get(summary, "judge_id");
    return !read_id(manifest, "engine", "id", id) || json_equals(teacher, id) || json_equals(judge, id) ||
           (!json_present(teacher) && !json_present(judge));
}

void provenance_emit(const struct provenance *provenance, struct json summary, struct str *out)
{
    emit_open(out, NULL, '[');
    for (int i = 0; i < provenance->count; i++)
        if (applies_to(json_root(&provenance->manifests[i]), summary))
            emit_copy(out, NULL, json_root(&provenance->manifests[i]));
    emit_close(out, ']');
}

/* Appends a value as "key=value, key=value", with nested values in parentheses and nulls left out. */
static void append_flattened(struct page *page, struct json value, bool nested, struct str *out)
{
    bool object = json_type(value) == JSON_OBJECT;
    if (json_type(value) < JSON_ARRAY) {
        str_puts(out, page_value(page, value));
        return;
    }
    str_puts(out, nested ? "(" : "");
    size_t start = out->length;
    for (struct json item = json_first(value); item.doc; item = json_next(item)) {
        struct json inner = object ? json_value_of(item) : item;
        if (!json_present(inner))
            continue;
        str_puts(out, out->length > start ? ", " : "");
        if (object)
            str_printf(out, "%s=", page_value(page, item));
        append_flattened(page, inner, true, out);
    }
    str_puts(out, nested ? ")" : "");
}

static void show_manifest(struct page *page, struct json manifest)
{
    const char *title = page_field(page, manifest, "program");
    struct json player = json_get(manifest, "player");
    if (json_present(json_get(player, "name")))
        title = page_format(page, "%s: %s", title, page_field(page, player, "name"));
    if (json_present(json_get(player, "selection")))
        title = page_format(page, "%s (%s)", title, page_field(page, player, "selection"));
    page_fold(page, title);
    struct table table = {.columns = 2, .name_value = true};
    struct str text = {0};
    for (struct json key = json_first(manifest); key.doc; key = json_next(key)) {
        str_clear(&text);
        append_flattened(page, json_value_of(key), false, &text);
        if (text.length && !json_equals(key, "manifest_version") && !json_equals(key, "program"))
            table_add_name_value(&table, page_value(page, key), page_format(page, "%s", text.data));
    }
    str_free(&text);
    table_write(&table, page);
    page_end_fold(page);
}

void provenance_show(const struct provenance *provenance, struct page *page)
{
    if (provenance->count)
        page_heading(page, "Provenance");
    for (int i = 0; i < provenance->count; i++)
        show_manifest(page, json_root(&provenance->manifests[i]));
}
