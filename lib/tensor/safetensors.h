/* Tensors in safetensors files. Those of one or two dimensions, in F32, BF16 or F16, can be loaded. */
#pragma once

#include <limits.h>
#include <stdio.h>

#include "base/digest.h"
#include "compute/backend.h"

#define MODEL_WEIGHTS "model.safetensors"
#define SHARD_INDEX MODEL_WEIGHTS ".index.json"

enum { SAFETENSORS_MAX_HEADER = 100000000, MAX_SHARDS = 512, MAX_TENSORS = 1 << 16 };

struct tensor {
    char *name;
    char dtype[16];
    int dimensions;
    long rows, cols; /* a vector is one row */
    long begin, end; /* in its file */
    int file;
};

struct tensors {         /* zeroed at first */
    struct tensor *list; /* sorted by name */
    int count;

    /* Private. */
    size_t capacity;
    struct tensor_file {
        char *path;
        int fd;
        size_t size;
        char *mapped; /* or NULL */
    } files[MAX_SHARDS];
    int file_count;
};

/* Both read and check headers only, into an empty set. Close it whether or not they succeed. */
bool tensors_add_file(struct tensors *set, const char *path, struct error *err);
bool tensors_add_model(struct tensors *set, const char *folder, struct error *err); /* one file, or shards */
void tensors_close(struct tensors *set);

struct shards {
    char names[MAX_SHARDS][NAME_MAX + 1]; /* distinct, and safe to join to their folder */
    int count;
};

/* The files that FOLDER/model.safetensors.index.json names. */
bool shards_read(struct shards *shards, const char *folder, struct error *err);

const struct tensor *tensors_find(const struct tensors *set, const char *name); /* or NULL */

/* Gives a tensor of the set a name that no other has. Pointers into the list are then stale. */
void tensors_rename(struct tensors *set, const char *name, const char *new_name);

/* Tells whether two tensors have the same type and bytes. It holds only a small piece of each at a time. */
bool tensors_compare(const struct tensors *set, const struct tensor *a, const struct tensor *b, bool *equal,
                     struct error *err);

/* As tensors_find, for a tensor that must be there, and loadable into a matrix of this type and shape. */
const struct tensor *tensors_need(const struct tensors *set, const char *name, struct mat like,
                                  struct error *err);

/* Some rows of a tensor from tensors_need, as F32 in the host's memory. */
bool tensors_read_rows(const struct tensors *set, const struct tensor *tensor, long first, long count,
                       float *to, struct error *err);

/* The tensor must have the shape of `to`, which may be transposed if it is F32. Only BF16 loads as BF16. */
bool tensors_load(const struct tensors *set, const char *name, struct backend *be, struct mat to,
                  struct error *err);

/* Maps the files, if they can be, for reading until the set is closed. */
void tensors_map(struct tensors *set);

/* Where a tensor lies in such a mapping, if it and `like` are BF16 and of one shape; else NULL. */
char *tensors_mapped(const struct tensors *set, const char *name, struct mat like);

/* Adds every tensor's name, size and first bytes: enough to tell two models apart without reading them. */
bool tensors_sample(const struct tensors *set, struct digest *digest, struct error *err);

/* Begins a file of tensors with these names and shapes, all F32 or all BF16. Their elements are to follow. */
void tensors_write_header(FILE *stream, const struct tensor *list, int count, enum dtype type);

struct named_mat {
    const char *name;
    struct mat mat; /* F32; may be transposed; zeros if it has no data */
    bool vector;    /* one row, saved with one dimension */
};

bool tensors_save(const char *path, struct backend *be, const struct named_mat *list, int count,
                  struct error *err);
