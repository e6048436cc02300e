#include "treenn/tree_spool.h"

#include "base/file.h"
#include "base/memory.h"
#include "tree/tree_record.h"

/* A tree is spooled as its struct, its nodes and its descents. */
static bool take(struct tree_spool *spool, enum split split, struct record *record)
{
    const struct tree *tree = &spool->tree;
    if (!tree_read(record, &spool->tree))
        return false;
    RESERVE(spool->offsets[split], spool->capacity[split], spool->count[split] + 1);
    spool->offsets[split][spool->count[split]] = ftell(spool->file);
    fwrite(tree, sizeof *tree, 1, spool->file);
    fwrite(tree->nodes, sizeof *tree->nodes, tree->node_count, spool->file);
    fwrite(tree->descents, sizeof *tree->descents, tree->descent_count, spool->file);
    return true;
}

bool tree_spool_fill(struct tree_spool *spool, struct filter *filter, const char *folder, struct error *err)
{
    if (!folder_create(folder, err) || !(spool->file = file_spool(folder, err)))
        return false;
    filter_hash_input(filter);
    for (struct record *record; !ferror(spool->file) && (record = filter_next(filter));) {
        enum split split;
        if (record_split(record, &split) && (split == SPLIT_TEST || take(spool, split, record)))
            spool->count[split]++;
        else
            filter_reject(filter, record);
    }
    if (ferror(spool->file) || fflush(spool->file))
        return fail(err, "spooling to %s: %m", folder);
    spool->sha256 = filter_input_sum(filter);
    return spool->count[SPLIT_TRAIN] ||
           fail(err, "nothing to train on: the input has no records of the train split");
}

static bool read_back(FILE *file, void *to, size_t size, size_t count)
{
    return fread(to, size, count, file) == count;
}

/* Every tree went through spool->tree, whose lists are therefore long enough. */
const struct tree *tree_spool_get(struct tree_spool *spool, enum split split, int index, struct error *err)
{
    struct tree *tree = &spool->tree, stored;
    if (fseek(spool->file, spool->offsets[split][index], SEEK_SET) ||
        !read_back(spool->file, &stored, sizeof stored, 1) ||
        !read_back(spool->file, tree->nodes, sizeof *tree->nodes, stored.node_count) ||
        !read_back(spool->file, tree->descents, sizeof *tree->descents, stored.descent_count)) {
        error_set(err, "reading the spooled trees: %m");
        return NULL;
    }
    stored.nodes = tree->nodes, stored.node_capacity = tree->node_capacity;
    stored.descents = tree->descents, stored.descent_capacity = tree->descent_capacity;
    *tree = stored;
    return tree;
}

void tree_spool_free(struct tree_spool *spool)
{
    if (spool->file)
        fclose(spool->file);
    free(spool->offsets[SPLIT_TRAIN]);
    free(spool->offsets[SPLIT_VALIDATION]);
    tree_free(&spool->tree);
}
