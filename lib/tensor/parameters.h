/* Trainable parameters. They lie end to end in one FP32 list, and so do their gradients and the optimiser's
 * moments, so that an update is one operation. Products read working copies, in the arithmetic's type. */
#pragma once

#include "tensor/safetensors.h"

struct parameter {
    char *name;
    int offset, rows, cols;
    bool saved_transposed;
    bool vector;        /* saved with one dimension, and spared weight decay */
    bool hidden;        /* a matrix inside a block, or a factor of one; these lie together */
    struct mat working; /* absent if products read `value` itself */
};

struct parameters { /* zeroed at first; the owner places `value`, `gradient` and each working copy */
    struct backend *be;
    struct parameter *list;
    int count;
    long size; /* elements in all */
    struct mat value, gradient;
    size_t capacity;
};

/* Takes `name`. What it returns lasts until the next is added. */
struct parameter *parameters_add(struct parameters *set, char *name, int rows, int cols,
                                 bool saved_transposed);
void parameters_free(struct parameters *set);

/* A parameter's part of `value`, of `gradient`, or of another list as long. */
struct mat parameter_in(struct mat flat, const struct parameter *parameter);

/* Brings the working copies up to date with `value`. */
void parameters_sync(const struct parameters *set);

struct named_mat parameter_as_saved(struct mat flat, const struct parameter *parameter);

/* Such a list as a safetensors file, a tensor a parameter. */
bool parameters_save(const struct parameters *set, struct mat flat, const char *folder, const char *file,
                     struct error *err);
bool parameters_load(const struct parameters *set, struct mat flat, const char *folder, const char *file,
                     struct error *err);
bool parameters_take(const struct parameters *set, struct mat flat, const struct tensors *from,
                     struct error *err); /* from files that are open */
