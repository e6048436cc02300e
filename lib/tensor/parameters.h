/* The trainable parameters of a model or an adapter.
 *
 * All parameters lie end to end in one flat FP32 buffer. Their gradients and the optimizer's moments are
 * flat buffers with the same layout, so an optimizer step is one operation. The flat values are the master
 * weights of mixed-precision training: a matrix product may read a working copy in BF16 instead. */
#pragma once

#include "tensor/safetensors.h"

struct parameter {
    char *name;             /* the tensor's name in a safetensors file */
    int offset, rows, cols; /* the offset counts elements from the start of a flat buffer */
    bool saved_transposed;  /* the file stores the tensor as (cols, rows) */
    bool vector;            /* the file stores it with one dimension, and it has no weight decay */
    /* A weight matrix inside a block, a LoRA factor, or token features. Muon updates these, which must be
     * adjacent. */
    bool hidden;
    struct mat working; /* the working copy; absent if products read the flat values directly */
};

/* Start from a zeroed struct, set `be`, and add the parameters. The owner then allocates `value`, `gradient`
 * and any working copies, and frees them later. */
struct parameters {
    struct backend *be;
    struct parameter *list;
    int count;
    long size;                  /* the total number of elements */
    struct mat value, gradient; /* (1, size), FP32 */
    size_t capacity;
};

/* Appends a parameter, and takes ownership of `name`. The result is valid until the next call. */
struct parameter *parameters_add(struct parameters *set, char *name, int rows, int cols,
                                 bool saved_transposed);
void parameters_free(struct parameters *set);

/* Returns a (rows, cols) view of one parameter's part of `flat`. Here and below, `flat` is set->value,
 * set->gradient or another buffer with that layout. */
struct mat parameter_view(struct mat flat, const struct parameter *parameter);

/* Copies the values into the working copies. Call it whenever the values have changed. */
void parameters_sync(const struct parameters *set);

/* Returns the same view as parameter_view, with the name and the orientation that it has in a file. */
struct named_mat parameter_as_saved(struct mat flat, const struct parameter *parameter);

/* These write and read `flat` as the safetensors file FOLDER/FILE, with one tensor for each parameter.
 * Loading does not update the working copies. */
bool parameters_save(const struct parameters *set, struct mat flat, const char *folder, const char *file,
                     struct error *err);
bool parameters_load(const struct parameters *set, struct mat flat, const char *folder, const char *file,
                     struct error *err);

/* Like parameters_load, but reads from files that are already open. */
bool parameters_load_from(const struct parameters *set, struct mat flat, const struct tensors *from,
                          struct error *err);
