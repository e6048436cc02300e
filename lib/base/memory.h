/* Host memory. Running out of it ends the program; what is large is planned before it is asked for. */
#pragma once

#include <stdlib.h>

#include "base/error.h"

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CEIL_DIV(a, b) (((a) + (b)-1) / (b))

#define NEVER_NULL __attribute__((returns_nonnull))

void *xcalloc(size_t count, size_t size) NEVER_NULL;
void *xrealloc(void *old, size_t count, size_t size) NEVER_NULL;
char *xstrdup(const char *text) NEVER_NULL;
char *xformat(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;

/* A growing array is a pointer and a size_t capacity, both zero at first. RESERVE makes room for `count`
 * elements, doubling; new elements are not initialised. */
#define RESERVE(array, capacity, count) ((array) = reserve(array, &(capacity), count, sizeof *(array)))
void *reserve(void *array, size_t *capacity, size_t count, size_t size) NEVER_NULL;

/* tsearch: the tree's item that equals `item`, which is added if there is none. */
void *find_or_insert(void **tree, void *item, int (*compare)(const void *, const void *)) NEVER_NULL;

size_t memory_peak(void);      /* the most that this process has had resident, in bytes */
size_t memory_available(void); /* what it could still take without swapping, within its cgroup */
