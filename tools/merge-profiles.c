/* usage: merge-profiles "PROGRAM..." PROFILE...
 *
 * Prints those programs' sections of the profiles as one profile, without comments. Keys are in lower case
 * and sorted. A key has the values, in order, of the last file that sets it.
 *
 * Only the pipelines run this program. They hash its output into the names of folders, so a change to any
 * byte of the format makes existing runs repeat their work. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/profile.h"

struct setting {
    char *section, *key, *value;
    int file;
    size_t order;
};

struct settings {
    struct setting *items;
    size_t count, capacity;
    int file; /* the number of the file that is being read */
};

static char *lower_case_copy(const char *text)
{
    char *copy = xstrdup(text);
    for (char *c = copy; *c; c++)
        *c = tolower((unsigned char)*c);
    return copy;
}

static bool collect(void *context, const char *section, const char *key, const char *value, struct error *err)
{
    (void)err;
    struct settings *all = context;
    RESERVE(all->items, all->capacity, all->count + 1);
    all->items[all->count] = (struct setting){lower_case_copy(section), lower_case_copy(key), xstrdup(value),
                                              all->file, all->count};
    all->count++;
    return true;
}

/* By key, then the last file first, then in the order of that file's lines. */
static int compare_settings(const void *left, const void *right)
{
    const struct setting *a = left, *b = right;
    int by_key = strcmp(a->key, b->key);
    if (by_key || a->file != b->file)
        return by_key ? by_key : b->file - a->file;
    return (a->order > b->order) - (a->order < b->order);
}

static void print_section(const struct settings *sorted, const char *program)
{
    printf("[%s]\n", program);
    const struct setting *first = NULL; /* of the current key */
    for (size_t i = 0; i < sorted->count; i++) {
        const struct setting *setting = &sorted->items[i];
        if (strcmp(setting->section, program) != 0)
            continue;
        if (!first || strcmp(setting->key, first->key) != 0)
            first = setting;
        if (setting->file == first->file)
            printf("%s = %s\n", setting->key, setting->value);
    }
}

int main(int argc, char **argv)
{
    program_name = "merge-profiles";
    if (argc < 3)
        exit_with_message(STATUS_USAGE, "usage: merge-profiles \"PROGRAM...\" PROFILE...");
    static struct settings all; /* kept until the program ends */
    struct str text = {0};
    struct error err = {0};
    for (all.file = 2; all.file < argc; all.file++)
        if (!file_read(argv[all.file], &text, &err) ||
            !profile_parse(argv[all.file], &text, collect, &all, &err))
            exit_with_message(STATUS_USAGE, err.message);
    str_free(&text);
    if (all.count)
        qsort(all.items, all.count, sizeof *all.items, compare_settings);
    for (char *program = strtok(argv[1], " "); program; program = strtok(NULL, " "))
        print_section(&all, program);
    if (ferror(stdout) || fclose(stdout) != 0)
        die("stdout: %m");
    return 0;
}
