#include "base/lottery.h"

#include <string.h>

#include "base/hash.h"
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
    if (lottery->count)
        qsort(tickets, lottery->count, sizeof *tickets, by_number);
    for (size_t i = 0; i < lottery->count; i++)
        if (kept == lottery->places || (kept && tickets[i].number == tickets[kept - 1].number))
            free(tickets[i].line);
        else
            tickets[kept++] = tickets[i];
    lottery->count = kept;
    lottery->full = kept == lottery->places;
}

void lottery_enter(struct lottery *lottery, const char *lines)
{
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1) {
        int length = (int)(end + 1 - lines);
        uint64_t number = hash_bytes(lottery->seed, lines, length);
        if (lottery->full && number > lottery->tickets[lottery->places - 1].number)
            continue;
        RESERVE(lottery->tickets, lottery->capacity, lottery->count + 1);
        lottery->tickets[lottery->count++] = (struct ticket){number, xformat("%.*s", length, lines)};
        if (lottery->count == 2 * lottery->places)
            drop_losers(lottery);
    }
}

void lottery_write(struct lottery *lottery, struct filter *filter)
{
    drop_losers(lottery);
    for (size_t i = 0; i < lottery->count; i++) {
        char *line = lottery->tickets[i].line;
        filter_write_text(filter, line, strlen(line), 1);
        free(line);
    }
    free(lottery->tickets);
}
