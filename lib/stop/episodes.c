#include "stop/episodes.h"

#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "chess/position.h"
#include "tree/tree_record.h"

/* A tree, for the episodes that share it. They are neighbours. */
struct grove {
    struct tree tree;
    uint64_t key;
    float *encodings; /* (expansions, width), or NULL */
    int width;
    struct grove *earlier;
};

void study_emit(const struct study *study, struct str *out)
{
    emit_string(out, "search_id", study->search_id);
    emit_string(out, "cost_model", study->cost_model);
    emit_string(out, "filters", study->filters);
}

static bool agrees(struct record *record, const char *field, char *known, size_t size)
{
    struct json value = record_get(record, field);
    if (!*known)
        return json_chars(value, known, size) ||
               fail(&record->bad, "no %s; the input is that of tree-grow | stop-oracle", field);
    return json_equals(value, known) ||
           fail(&record->bad, "%s is not '%s', as in the records before; take one study at a time", field,
                known);
}

bool syllabus_admit(struct syllabus *syllabus, struct record *record, enum split *split)
{
    struct study s = syllabus->study;
    if (!agrees(record, "cost_model", s.cost_model, sizeof s.cost_model) ||
        !agrees(record, "filters", s.filters, sizeof s.filters) ||
        !agrees(record, "search_id", s.search_id, sizeof s.search_id) || !record_split(record, split))
        return false;
    syllabus->study = s;
    return true;
}

static bool encode(struct treenn *encoder, struct grove *grove, struct error *err)
{
    struct backend *be = treenn_parameters(encoder)->be;
    int steps = grove->tree.expansions;
    struct glimpse *glimpses = xcalloc(steps, sizeof *glimpses);
    for (int t = 0; t < steps; t++)
        glimpses[t] = (struct glimpse){&grove->tree, t};
    grove->width = treenn_width(encoder);
    grove->encodings = xcalloc(steps, grove->width * sizeof(float));
    struct mat z;
    bool ok =
        treenn_encode(encoder, glimpses, steps, &z, err) && be->ops->download(be, grove->encodings, z, err);
    free(glimpses);
    return ok;
}

static void groves_free(struct grove *grove)
{
    for (struct grove *earlier; grove; grove = earlier) {
        earlier = grove->earlier;
        tree_free(&grove->tree);
        free(grove->encodings);
        free(grove);
    }
}

static struct grove *grove_of(struct syllabus *syllabus, struct record *record, struct error *err)
{
    int length = 0;
    struct json tree = record_get(record, "tree");
    const char *text = tree.doc ? json_source(tree, &length) : "";
    uint64_t key = hash_bytes(0, text, length);
    struct grove *latest = syllabus->latest;
    if (latest && latest->key == key)
        return latest;

    struct grove *grove = xcalloc(1, sizeof *grove);
    if (!tree_read(record, &grove->tree) || (syllabus->encoder && !encode(syllabus->encoder, grove, err))) {
        groves_free(grove);
        return NULL;
    }
    if (latest && !syllabus->keeps_trees) {
        tree_free(&latest->tree);
        latest->tree = (struct tree){0};
    }
    grove->key = key, grove->earlier = latest;
    return syllabus->latest = grove;
}

static struct moment *relive(const struct grove *grove, const struct verdict *v, int budget, float lot)
{
    struct moment *moments = xcalloc(v->length, sizeof *moments);
    struct snapshot s = {0};
    snapshot_begin(&s, &grove->tree);
    for (int t = 0; t < v->length && snapshot_advance(&s); t++) {
        moments[t] = moment_of(&s, budget, lot);
        moments[t].encoding = grove->width ? grove->encodings + (size_t)t * grove->width : NULL;
        moments[t].oracle_halts = v->stakes[t].advantage <= 0;
    }
    snapshot_free(&s);
    return moments;
}

const struct episode *syllabus_add(struct syllabus *syllabus, struct record *record, enum split split,
                                   struct error *err)
{
    struct verdict *v = &syllabus->verdict;
    struct board board;
    const struct grove *grove = position_read_board(record, &board) && verdict_read(record, v)
                                    ? grove_of(syllabus, record, err)
                                    : NULL;
    if (!grove)
        return NULL;
    /* With no budget, the limit stands for it: a tree that ends before that cannot be seen to beforehand. */
    long most = 0;
    json_long(record_get(record, "max_expansions"), &most);
    if (v->length > grove->tree.expansions || most < grove->tree.expansions || most > TREE_MAX_EXPANSIONS) {
        error_set(&record->bad, "advantages or max_expansions do not fit the tree");
        return NULL;
    }
    struct episodes *set = &syllabus->of[split];
    RESERVE(set->list, set->capacity, set->count + 1);
    set->list[set->count] = (struct episode){
        .moments = relive(grove, v, v->budget ? v->budget : (int)most, lot_of(&board)),
        .stakes = memcpy(xcalloc(v->length, sizeof *v->stakes), v->stakes, v->length * sizeof *v->stakes),
        .length = v->length,
        .oracle_stop = v->stop,
    };
    set->steps += v->length;
    return &set->list[set->count++];
}

void syllabus_clear(struct syllabus *syllabus)
{
    for (struct episodes *set = syllabus->of; set < syllabus->of + SPLIT_COUNT; set++) {
        for (int i = 0; i < set->count; i++) {
            free(set->list[i].moments);
            free(set->list[i].stakes);
        }
        free(set->list);
        *set = (struct episodes){0};
    }
    if (syllabus->latest) { /* which the next episode may share */
        groves_free(syllabus->latest->earlier);
        syllabus->latest->earlier = NULL;
    }
}

void syllabus_free(struct syllabus *syllabus)
{
    syllabus_clear(syllabus);
    groves_free(syllabus->latest);
    free(syllabus->verdict.stakes);
}
