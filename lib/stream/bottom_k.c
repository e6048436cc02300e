#include "stream/bottom_k.h"

#include <string.h>

#include "base/memory.h"

struct ticket {
    uint64_t number;
    char *line;
};

static int by_number(const void *left, const void *right)
{
    const struct ticket *a = left, *b = right;
    return (a->number > b->number) - (a->number < b->number);
}

static void drop_losers(struct lottery *lottery)
{
    struct ticket *tickets = lottery->tickets;
    size_t kept = 0;
    if (lottery->count == lottery->sorted)
        return;
    qsort(tickets, lottery->count, sizeof *tickets, by_number);
    for (size_t i = 0; i < lottery->count; i++)
        if (kept == lottery->places || (kept && tickets[i].number == tickets[kept - 1].number))
            free(tickets[i].line);
        else
            tickets[kept++] = tickets[i];
    lottery->count = lottery->sorted = kept;
}

static bool can_win(const struct lottery *lottery, uint64_t hash)
{
    return lottery->sorted < lottery->places || hash <= lottery->tickets[lottery->places - 1].number;
}

void lottery_enter(struct lottery *lottery, uint64_t hash, const char *line, size_t length)
{
    if (!can_win(lottery, hash))
        return;
    RESERVE(lottery->tickets, lottery->capacity, lottery->count + 1);
    lottery->tickets[lottery->count++] =
        (struct ticket){hash, line ? xformat("%.*s", (int)length, line) : NULL};
    if (lottery->count == 2 * lottery->places)
        drop_losers(lottery);
}

size_t lottery_count(struct lottery *lottery)
{
    drop_losers(lottery);
    return lottery->count;
}

bool lottery_has(struct lottery *lottery, uint64_t hash)
{
    drop_losers(lottery);
    return can_win(lottery, hash);
}

void lottery_write(struct lottery *lottery, struct filter *filter)
{
    drop_losers(lottery);
    for (size_t i = 0; i < lottery->count; i++)
        filter_write_text(filter, lottery->tickets[i].line, strlen(lottery->tickets[i].line), 1);
}

void lottery_free(struct lottery *lottery)
{
    for (size_t i = 0; i < lottery->count; i++)
        free(lottery->tickets[i].line);
    free(lottery->tickets);
}
