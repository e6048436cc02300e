#include "base/memory.h"

#include <search.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/cgroup.h"

static void *checked(void *memory)
{
    if (!memory)
        die("out of memory");
    return memory;
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), size));
}

void *xrealloc(void *old, size_t count, size_t size)
{
    return checked(reallocarray(old, MAX(count, 1), size));
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xformat(const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return checked(length < 0 ? NULL : text);
}

void *reserve(void *array, size_t *capacity, size_t count, size_t size)
{
    if (array && count <= *capacity)
        return array;
    *capacity = MAX(count, 2 * *capacity);
    return xrealloc(array, *capacity, size);
}

/* Reads a "Name:   123 kB" line of a /proc file, in bytes. Returns `otherwise` if there is no such line. */
static size_t proc_bytes(const char *path, const char *name, size_t otherwise)
{
    size_t bytes = otherwise;
    FILE *file = fopen(path, "re");
    if (!file)
        return bytes;
    for (char line[256]; fgets(line, sizeof line, file);)
        if (!strncmp(line, name, strlen(name)))
            bytes = strtoull(line + strlen(name), NULL, 10) * 1024;
    fclose(file);
    return bytes;
}

void *find_or_insert(void **tree, void *item, int (*compare)(const void *, const void *))
{
    void **node = tsearch(item, tree, compare);
    if (!node)
        die("out of memory");
    return *node;
}

size_t memory_peak(void)
{
    return proc_bytes("/proc/self/status", "VmHWM:", 0);
}

size_t memory_available(void)
{
    size_t machine = proc_bytes("/proc/meminfo", "MemAvailable:", SIZE_MAX);
    double group = cgroup_memory_available("");
    return group < (double)machine ? (size_t)group : machine;
}
