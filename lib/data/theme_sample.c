#include "data/theme_sample.h"

#include <search.h>

#include "base/hash.h"
#include "base/memory.h"
#include "stream/bottom_k.h"

struct urn {
    uint64_t theme; /* its hash under the seed */
    struct bottom_k lottery;
};

static int by_theme(const void *left, const void *right)
{
    const struct urn *a = left, *b = right;
    return (a->theme > b->theme) - (a->theme < b->theme);
}

static struct urn *urn_of(struct theme_sample *draw, const char *theme)
{
    struct urn empty = {hash_string(draw->seed, theme), {.places = draw->size}};
    struct urn **node = tsearch(&empty, &draw->themes, by_theme);
    if (!node)
        die("out of memory");
    if (*node == &empty) {
        *node = xcalloc(1, sizeof empty);
        **node = empty;
    }
    return *node;
}

void theme_sample_add(struct theme_sample *draw, const char *theme, const char *id)
{
    struct urn *urn = urn_of(draw, theme);
    bottom_k_add(&urn->lottery, hash_string(urn->theme, id), NULL, 0);
}

size_t theme_sample_count(struct theme_sample *draw, const char *theme)
{
    return bottom_k_count(&urn_of(draw, theme)->lottery);
}

bool theme_sample_has(struct theme_sample *draw, const char *theme, const char *id)
{
    struct urn *urn = urn_of(draw, theme);
    return bottom_k_has(&urn->lottery, hash_string(urn->theme, id));
}

static void free_urn(void *node)
{
    struct urn *urn = node;
    bottom_k_free(&urn->lottery);
    free(urn);
}

void theme_sample_free(struct theme_sample *draw)
{
    tdestroy(draw->themes, free_urn);
}
