/* Fuzzes the safetensors reader. The tensors of an accepted file must cover its data without overlap, and
 * must load as the bytes in the file. A shard's name must stay inside its folder.
 *
 * Each input is tried three ways: as a shard index, as a file, and as a header line followed by data. For the
 * last, the harness supplies the header's length, which the fuzzer would rarely guess. */
#include "tensor/safetensors.h"

#include "fuzz.h"

static void upload(struct backend *be, struct mat to, const void *host)
{
    (void)be;
    memcpy(to.data, host, mat_bytes(to));
}

static const struct ops ops = {.upload = upload};
static struct backend be = {.ops = &ops};

static void check_loading(const struct tensors *set, const struct tensor *t, const char *file)
{
    if (t->rows > 4096 || t->cols > 4096 || !t->rows || !t->cols) /* no model has an empty tensor */
        return;
    enum dtype type = strcmp(t->dtype, "BF16") ? F32 : BF16;
    struct mat to = mat_over(NULL, type, (int)t->rows, (int)t->cols);
    struct error err = {0};
    if (!tensors_require(set, t->name, to, &err))
        return MUST(has_message(&err));
    to.data = xcalloc(mat_bytes(to), 1);
    MUST(tensors_load(set, t->name, &be, to, &err));
    MUST(!strcmp(t->dtype, "F16") || !memcmp(to.data, file + t->begin, mat_bytes(to)));
    const char *mapped = tensors_mapped(set, t->name, to);
    MUST(type == BF16 ? !memcmp(mapped, to.data, mat_bytes(to)) : !mapped);
    free(to.data);

    uint32_t *wide = xcalloc(t->rows * t->cols, 2 * sizeof *wide), *transposed = wide + t->rows * t->cols;
    MUST(tensors_read_rows(set, t, 0, t->rows, (float *)wide, &err));
    MUST(tensors_load(set, t->name, &be, mat_t(mat_over(transposed, F32, to.cols, to.rows)), &err));
    for (long i = 0; i < t->rows * t->cols; i++)
        MUST(wide[i] == transposed[i % t->cols * t->rows + i / t->cols]);
    free(wide);
}

static void check_set(struct tensors *set, const char *file, long size)
{
    tensors_map(set);
    long covered;
    memcpy(&covered, file, sizeof covered);
    long data = covered += sizeof covered;
    for (const struct tensor *t = set->list; t && t < set->list + set->count; t++) {
        MUST(tensors_find(set, t->name) == t && data <= t->begin && t->begin <= t->end && t->end <= size);
        for (const struct tensor *other = set->list; other < t; other++)
            MUST(other->end <= t->begin || t->end <= other->begin);
        covered += t->end - t->begin;
        check_loading(set, t, file);
    }
    MUST(covered == size);
    struct digest *digest = digest_begin();
    MUST(tensors_fingerprint(set, digest, &(struct error){0}));
    digest_end(digest);
}

static void try_file(const char *file, size_t size)
{
    struct tensors set = {0};
    struct error err = {0};
    if (tensors_add_model(&set, scratch_file(MODEL_WEIGHTS, file, size), &err))
        check_set(&set, file, (long)size);
    else
        MUST(strstr(err.message, "model.safetensors: "));
    tensors_close(&set);
}

static void try_index(const char *file, size_t size)
{
    struct shards shards;
    struct error err = {0};
    if (!shards_read(&shards, scratch_file(SHARD_INDEX, file, size), &err))
        return MUST(strstr(err.message, SHARD_INDEX ":"));
    MUST(shards.count > 0);
    for (int i = 0; i < shards.count; i++)
        MUST(!strchr(shards.names[i], '/') && strstr(shards.names[i], ".safetensors") > shards.names[i]);
}

void fuzz(char *bytes, size_t length)
{
    try_index(bytes, length);
    try_file(bytes, length);
    const char *data = cut_at(bytes, length, '\n');
    if (!data)
        return;
    uint64_t header = data - 1 - bytes;
    struct str file = {0};
    str_append(&file, &header, sizeof header);
    str_append(&file, bytes, header);
    str_append(&file, data, bytes + length - data);
    try_file(file.data, file.length);
    str_free(&file);
}
