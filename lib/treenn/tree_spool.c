#include "treenn/tree_spool.h"

#include "base/file.h"
#include "base/memory.h"
#include "tree/tree_record.h"

/* A tree is stored as its struct, then its nodes, then its descents. */
static bool append_tree(struct tree_spool *spool, enum split split, struct record *record)
{
    const struct tree *tree = &spool->tree;
    if (!tree_read(record, &spool->tree))
        return false;
    RESERVE(spool->offsets[split], spool->capacity[split], spool->count[split] + 1);
    spool->offsets[split][spool->count[split]] = spool_size(spool->file);
    spool_write(spool->file, tree, sizeof *tree);
    spool_write(spool->file, tree->nodes, tree->node_count * sizeof *tree->nodes);
    spool_write(spool->file, tree->descents, tree->descent_count * sizeof *tree->descents);
    return true;
}

bool tree_spool_fill(struct tree_spool *spool, struct filter *filter, const char *folder, struct error *err)
{
    if (!folder_create(folder, err) || !(spool->file = spool_create(folder, err)))
        return false;
    filter_hash_input(filter);
    for (struct record *record; spool_check(spool->file, err) && (record = filter_next(filter));) {
        enum split split;
        if (record_split(record, &split) && (split == SPLIT_TEST || append_tree(spool, split, record)))
            spool->count[split]++;
        else
            filter_reject(filter, record);
    }
    if (!spool_flush(spool->file, err))
        return false;
    spool->sha256 = filter_input_sum(filter);
    return spool->count[SPLIT_TRAIN] ||
           fail(err, "nothing to train on: the input has no records of the train split");
}

/* Every tree was parsed into spool->tree, so that tree's arrays are already large enough for any of them. */
const struct tree *tree_spool_get(struct tree_spool *spool, enum split split, int index, struct error *err)
{
    struct tree *tree = &spool->tree, stored;
    long offset = spool->offsets[split][index];
    if (!spool_read(spool->file, offset, &stored, sizeof stored, err))
        return NULL;
    offset += (long)sizeof stored;
    long node_bytes = stored.node_count * (long)sizeof *tree->nodes;
    if (!spool_read(spool->file, offset, tree->nodes, node_bytes, err) ||
        !spool_read(spool->file, offset + node_bytes, tree->descents,
                    stored.descent_count * sizeof *tree->descents, err))
        return NULL;
    stored.nodes = tree->nodes, stored.node_capacity = tree->node_capacity;
    stored.descents = tree->descents, stored.descent_capacity = tree->descent_capacity;
    *tree = stored;
    return tree;
}

void tree_spool_free(struct tree_spool *spool)
{
    spool_close(spool->file);
    free(spool->offsets[SPLIT_TRAIN]);
    free(spool->offsets[SPLIT_VALIDATION]);
    tree_free(&spool->tree);
}
