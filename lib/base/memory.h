/* Host memory allocation, growable arrays and a few common macros.
 *
 * The allocators never return NULL: running out of memory ends the program. Code that needs a large amount,
 * such as a model's weights, compares its need with memory_available first. Release memory with free(). */
#pragma once

#include <stdlib.h>

#include "base/error.h"

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CEIL_DIV(a, b) (((a) + (b)-1) / (b))

#define NEVER_NULL __attribute__((returns_nonnull))

/* The x functions are checked versions of calloc, reallocarray, strdup and asprintf. A count may be 0. */
void *xcalloc(size_t count, size_t size) NEVER_NULL;
void *xrealloc(void *old, size_t count, size_t size) NEVER_NULL;
char *xstrdup(const char *text) NEVER_NULL;
char *xformat(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;

/* A growable array is a pointer and a size_t capacity, which both start at zero. RESERVE makes room for
 * `count` elements in total, at least doubling the capacity when it grows. The array may move, and new
 * elements are not initialised. */
#define RESERVE(array, capacity, count) ((array) = reserve(array, &(capacity), count, sizeof *(array)))
void *reserve(void *array, size_t *capacity, size_t count, size_t size) NEVER_NULL;

/* A checked tsearch(3). Returns the item in the binary tree that compares equal to `item`. If there is none,
 * inserts the pointer `item` and returns it. */
void *find_or_insert(void **tree, void *item, int (*compare)(const void *, const void *)) NEVER_NULL;

/* Returns this process's peak resident memory, in bytes. */
size_t memory_peak(void);

/* Returns the bytes that this process could still allocate without swapping or exceeding its cgroup's
 * limit. */
size_t memory_available(void);
