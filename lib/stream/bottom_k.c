#include "stream/bottom_k.h"

#include <string.h>

#include "base/memory.h"

struct priority {
    uint64_t number;
    char *line;
};

static int by_number(const void *left, const void *right)
{
    const struct priority *a = left, *b = right;
    return (a->number > b->number) - (a->number < b->number);
}

static void drop_losers(struct bottom_k *lottery)
{
    struct priority *priorities = lottery->priorities;
    size_t kept = 0;
    if (lottery->count == lottery->sorted)
        return;
    qsort(priorities, lottery->count, sizeof *priorities, by_number);
    for (size_t i = 0; i < lottery->count; i++)
        if (kept == lottery->places || (kept && priorities[i].number == priorities[kept - 1].number))
            free(priorities[i].line);
        else
            priorities[kept++] = priorities[i];
    lottery->count = lottery->sorted = kept;
}

static bool can_win(const struct bottom_k *lottery, uint64_t hash)
{
    return lottery->sorted < lottery->places || hash <= lottery->priorities[lottery->places - 1].number;
}

void bottom_k_add(struct bottom_k *lottery, uint64_t hash, const char *line, size_t length)
{
    if (!can_win(lottery, hash))
        return;
    RESERVE(lottery->priorities, lottery->capacity, lottery->count + 1);
    lottery->priorities[lottery->count++] =
        (struct priority){hash, line ? xformat("%.*s", (int)length, line) : NULL};
    if (lottery->count == 2 * lottery->places)
        drop_losers(lottery);
}

size_t bottom_k_count(struct bottom_k *lottery)
{
    drop_losers(lottery);
    return lottery->count;
}

bool bottom_k_has(struct bottom_k *lottery, uint64_t hash)
{
    drop_losers(lottery);
    return can_win(lottery, hash);
}

void bottom_k_write(struct bottom_k *lottery, struct filter *filter)
{
    drop_losers(lottery);
    for (size_t i = 0; i < lottery->count; i++)
        filter_write_text(filter, lottery->priorities[i].line, strlen(lottery->priorities[i].line), 1);
}

void bottom_k_free(struct bottom_k *lottery)
{
    for (size_t i = 0; i < lottery->count; i++)
        free(lottery->priorities[i].line);
    free(lottery->priorities);
}
