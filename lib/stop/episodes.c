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

void episode_source_emit(const struct episode_source *source, struct str *out)
{
    emit_string(out, "search_id", source->search_id);
    emit_string(out, "cost_model", source->cost_model);
    emit_string(out, "filters", source->filters);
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

bool episode_set_admit(struct episode_set *dataset, struct record *record, enum split *split)
{
    struct episode_source s = dataset->source;
    if (!agrees(record, "cost_model", s.cost_model, sizeof s.cost_model) ||
        !agrees(record, "filters", s.filters, sizeof s.filters) ||
        !agrees(record, "search_id", s.search_id, sizeof s.search_id) || !record_split(record, split))
        return false;
    dataset->source = s;
    return true;
}

static bool encode(struct treenn *encoder, struct grove *grove, struct error *err)
{
    struct backend *be = treenn_parameters(encoder)->be;
    int steps = grove->tree.expansions;
    struct tree_at_step *tree_steps = xcalloc(steps, sizeof *tree_steps);
    for (int t = 0; t < steps; t++)
        tree_steps[t] = (struct tree_at_step){&grove->tree, t};
    grove->width = treenn_width(encoder);
    grove->encodings = xcalloc(steps, grove->width * sizeof(float));
    struct mat z;
    bool ok =
        treenn_encode(encoder, tree_steps, steps, &z, err) && be->ops->download(be, grove->encodings, z, err);
    free(tree_steps);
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

static struct grove *grove_of(struct episode_set *dataset, struct record *record, struct error *err)
{
    int length = 0;
    struct json tree = record_get(record, "tree");
    const char *text = tree.doc ? json_source(tree, &length) : "";
    uint64_t key = hash_bytes(0, text, length);
    struct grove *latest = dataset->latest;
    if (latest && latest->key == key)
        return latest;

    struct grove *grove = xcalloc(1, sizeof *grove);
    if (!tree_read(record, &grove->tree) || (dataset->encoder && !encode(dataset->encoder, grove, err))) {
        groves_free(grove);
        return NULL;
    }
    if (latest && !dataset->keeps_trees) {
        tree_free(&latest->tree);
        latest->tree = (struct tree){0};
    }
    grove->key = key, grove->earlier = latest;
    return dataset->latest = grove;
}

static struct search_state *relive(const struct grove *grove, const struct oracle_record *v, int budget,
                                   float random_draw)
{
    struct search_state *states = xcalloc(v->length, sizeof *states);
    struct snapshot s = {0};
    snapshot_begin(&s, &grove->tree);
    for (int t = 0; t < v->length && snapshot_advance(&s); t++) {
        states[t] = search_state_of(&s, budget, random_draw);
        states[t].encoding = grove->width ? grove->encodings + (size_t)t * grove->width : NULL;
        states[t].oracle_halts = v->step_rewards[t].advantage <= 0;
    }
    snapshot_free(&s);
    return states;
}

const struct episode *episode_set_add(struct episode_set *dataset, struct record *record, enum split split,
                                      struct error *err)
{
    struct oracle_record *v = &dataset->verdict;
    struct board board;
    const struct grove *grove = position_read_board(record, &board) && oracle_record_read(record, v)
                                    ? grove_of(dataset, record, err)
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
    struct episodes *set = &dataset->of[split];
    RESERVE(set->list, set->capacity, set->count + 1);
    set->list[set->count] = (struct episode){
        .states = relive(grove, v, v->budget ? v->budget : (int)most, random_draw_of(&board)),
        .step_rewards = memcpy(xcalloc(v->length, sizeof *v->step_rewards), v->step_rewards,
                               v->length * sizeof *v->step_rewards),
        .length = v->length,
        .oracle_stop = v->stop,
    };
    set->steps += v->length;
    return &set->list[set->count++];
}

void episode_set_clear(struct episode_set *dataset)
{
    for (struct episodes *set = dataset->of; set < dataset->of + SPLIT_COUNT; set++) {
        for (int i = 0; i < set->count; i++) {
            free(set->list[i].states);
            free(set->list[i].step_rewards);
        }
        free(set->list);
        *set = (struct episodes){0};
    }
    if (dataset->latest) { /* which the next episode may share */
        groves_free(dataset->latest->earlier);
        dataset->latest->earlier = NULL;
    }
}

void episode_set_free(struct episode_set *dataset)
{
    episode_set_clear(dataset);
    groves_free(dataset->latest);
    free(dataset->verdict.step_rewards);
}
