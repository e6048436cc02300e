#include "data/theme_sample.h"

#include <search.h>

#include "base/hash.h"
#include "base/memory.h"
#include "stream/bottom_k.h"

struct urn {
    uint64_t theme; /* its hash under the seed */
    struct lottery lottery;
};

static int by_theme(const void *left, const void *right)
{
    const struct urn *a = left, *b = right;
    return (a->theme > b->theme) - (a->theme < b->theme);
}

static struct urn *urn_of(struct draw *draw, const char *theme)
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

void draw_offer(struct draw *draw, const char *theme, const char *id)
{
    struct urn *urn = urn_of(draw, theme);
    lottery_enter(&urn->lottery, hash_string(urn->theme, id), NULL, 0);
}

size_t draw_count(struct draw *draw, const char *theme)
{
    return lottery_count(&urn_of(draw, theme)->lottery);
}

bool draw_has(struct draw *draw, const char *theme, const char *id)
{
    struct urn *urn = urn_of(draw, theme);
    return lottery_has(&urn->lottery, hash_string(urn->theme, id));
}

static void free_urn(void *node)
{
    struct urn *urn = node;
    lottery_free(&urn->lottery);
    free(urn);
}

void draw_free(struct draw *draw)
{
    tdestroy(draw->themes, free_urn);
}
