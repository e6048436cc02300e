#include "stop/episodes.h"

#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "chess/position.h"
#include "tree/tree_record.h"

/* A tree and its encodings. Consecutive episodes that differ only in their budget share one copy. */
struct shared_tree {
    struct tree tree;
    uint64_t key;     /* a hash of the tree's JSON text */
    float *encodings; /* (expansions, width), or NULL */
    int width;
    struct shared_tree *earlier; /* the next tree in the data set's linked list */
};

void episode_source_emit(const struct episode_source *source, struct str *out)
{
    emit_string(out, "search_id", source->search_id);
    emit_string(out, "cost_model", source->cost_model);
    emit_string(out, "filters", source->filters);
}

/* Copies the field into `known` if that is empty, and otherwise checks that the field equals `known`. */
static bool matches_earlier_records(struct record *record, const char *field, char *known, size_t size)
{
    struct json value = record_get(record, field);
    if (!*known)
        return json_chars(value, known, size) ||
               fail(&record->bad, "no %s; the input must come from tree-grow | stop-oracle", field);
    return json_equals(value, known) ||
           fail(&record->bad,
                "%s is not '%s', as in the records before; all episodes must be made with the same settings",
                field, known);
}

bool episode_set_check_record(struct episode_set *dataset, struct record *record, enum split *split)
{
    struct episode_source s = dataset->source;
    if (!matches_earlier_records(record, "cost_model", s.cost_model, sizeof s.cost_model) ||
        !matches_earlier_records(record, "filters", s.filters, sizeof s.filters) ||
        !matches_earlier_records(record, "search_id", s.search_id, sizeof s.search_id) ||
        !record_split(record, split))
        return false;
    dataset->source = s;
    return true;
}

static bool encode_all_steps(struct treenn *encoder, struct shared_tree *shared, struct error *err)
{
    struct backend *be = treenn_parameters(encoder)->be;
    int steps = shared->tree.expansions;
    struct tree_at_step *tree_steps = xcalloc(steps, sizeof *tree_steps);
    for (int t = 0; t < steps; t++)
        tree_steps[t] = (struct tree_at_step){&shared->tree, t};
    shared->width = treenn_width(encoder);
    shared->encodings = xcalloc(steps, shared->width * sizeof(float));
    struct mat z;
    bool ok = treenn_encode(encoder, tree_steps, steps, &z, err) &&
              be->ops->download(be, shared->encodings, z, err);
    free(tree_steps);
    return ok;
}

static void free_shared_trees(struct shared_tree *shared)
{
    for (struct shared_tree *earlier; shared; shared = earlier) {
        earlier = shared->earlier;
        tree_free(&shared->tree);
        free(shared->encodings);
        free(shared);
    }
}

/* Returns the previous record's tree if this record has the same one. Otherwise parses and encodes a new
 * tree. */
static struct shared_tree *shared_tree_of(struct episode_set *dataset, struct record *record,
                                          struct error *err)
{
    int length = 0;
    struct json tree = record_get(record, "tree");
    const char *text = tree.doc ? json_source(tree, &length) : "";
    uint64_t key = hash_bytes(0, text, length);
    struct shared_tree *latest = dataset->latest;
    if (latest && latest->key == key)
        return latest;

    struct shared_tree *shared = xcalloc(1, sizeof *shared);
    if (!tree_read(record, &shared->tree) ||
        (dataset->encoder && !encode_all_steps(dataset->encoder, shared, err))) {
        free_shared_trees(shared);
        return NULL;
    }
    if (latest && !dataset->keep_trees) {
        tree_free(&latest->tree);
        latest->tree = (struct tree){0};
    }
    shared->key = key, shared->earlier = latest;
    return dataset->latest = shared;
}

static struct search_state *replay_states(const struct shared_tree *shared,
                                          const struct oracle_record *oracle, int budget, float random_draw)
{
    struct search_state *states = xcalloc(oracle->length, sizeof *states);
    struct snapshot s = {0};
    snapshot_begin(&s, &shared->tree);
    for (int t = 0; t < oracle->length && snapshot_advance(&s); t++) {
        states[t] = search_state_of(&s, budget, random_draw);
        states[t].encoding = shared->width ? shared->encodings + (size_t)t * shared->width : NULL;
        states[t].oracle_halts = oracle->step_rewards[t].advantage <= 0;
    }
    snapshot_free(&s);
    return states;
}

const struct episode *episode_set_add(struct episode_set *dataset, struct record *record, enum split split,
                                      struct error *err)
{
    struct oracle_record *oracle = &dataset->oracle;
    struct board board;
    const struct shared_tree *shared =
        position_read_board(record, &board) && oracle_record_read(record, oracle)
            ? shared_tree_of(dataset, record, err)
            : NULL;
    if (!shared)
        return NULL;
    /* Without a budget, the steps left count down from max_expansions. Counting from the tree's own length
     * would tell a rule in advance that the search ends early. */
    long max_expansions = 0;
    json_long(record_get(record, "max_expansions"), &max_expansions);
    if (oracle->length > shared->tree.expansions || max_expansions < shared->tree.expansions ||
        max_expansions > TREE_MAX_EXPANSIONS) {
        error_set(&record->bad, "advantages or max_expansions do not fit the tree");
        return NULL;
    }
    struct episodes *set = &dataset->by_split[split];
    RESERVE(set->list, set->capacity, set->count + 1);
    set->list[set->count] = (struct episode){
        .states = replay_states(shared, oracle, oracle->budget ? oracle->budget : (int)max_expansions,
                                random_draw_of(&board)),
        .step_rewards = memcpy(xcalloc(oracle->length, sizeof *oracle->step_rewards), oracle->step_rewards,
                               oracle->length * sizeof *oracle->step_rewards),
        .length = oracle->length,
        .oracle_stop = oracle->stop,
    };
    set->steps += oracle->length;
    return &set->list[set->count++];
}

void episode_set_clear(struct episode_set *dataset)
{
    for (struct episodes *set = dataset->by_split; set < dataset->by_split + SPLIT_COUNT; set++) {
        for (int i = 0; i < set->count; i++) {
            free(set->list[i].states);
            free(set->list[i].step_rewards);
        }
        free(set->list);
        *set = (struct episodes){0};
    }
    if (dataset->latest) { /* keep the latest tree, which the next episode may share */
        free_shared_trees(dataset->latest->earlier);
        dataset->latest->earlier = NULL;
    }
}

void episode_set_free(struct episode_set *dataset)
{
    episode_set_clear(dataset);
    free_shared_trees(dataset->latest);
    free(dataset->oracle.step_rewards);
}
