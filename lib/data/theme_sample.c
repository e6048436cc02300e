#include "data/theme_sample.h"

#include <search.h>

#include "base/hash.h"
#include "base/memory.h"
#include "stream/bottom_k.h"

/* The sample of one theme. */
struct bucket {
    uint64_t theme; /* the seeded hash of its name */
    struct bottom_k lowest;
};

static int by_theme(const void *left, const void *right)
{
    const struct bucket *a = left, *b = right;
    return (a->theme > b->theme) - (a->theme < b->theme);
}

static struct bucket *find_or_add_bucket(struct theme_sample *sample, const char *theme)
{
    struct bucket empty = {hash_string(sample->seed, theme), {.k = sample->size}};
    struct bucket **node = tsearch(&empty, &sample->themes, by_theme);
    if (!node)
        die("out of memory");
    if (*node == &empty) {
        *node = xcalloc(1, sizeof empty);
        **node = empty;
    }
    return *node;
}

void theme_sample_add(struct theme_sample *sample, const char *theme, const char *id)
{
    struct bucket *bucket = find_or_add_bucket(sample, theme);
    bottom_k_add(&bucket->lowest, hash_string(bucket->theme, id), NULL, 0);
}

size_t theme_sample_count(struct theme_sample *sample, const char *theme)
{
    return bottom_k_count(&find_or_add_bucket(sample, theme)->lowest);
}

bool theme_sample_has(struct theme_sample *sample, const char *theme, const char *id)
{
    struct bucket *bucket = find_or_add_bucket(sample, theme);
    return bottom_k_has(&bucket->lowest, hash_string(bucket->theme, id));
}

static void free_bucket(void *node)
{
    struct bucket *bucket = node;
    bottom_k_free(&bucket->lowest);
    free(bucket);
}

void theme_sample_free(struct theme_sample *sample)
{
    tdestroy(sample->themes, free_bucket);
}
