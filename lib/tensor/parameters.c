#include "tensor/parameters.h"

#include "base/memory.h"

struct parameter *parameters_add(struct parameters *set, char *name, int rows, int cols,
                                 bool saved_transposed)
{
    RESERVE(set->list, set->capacity, set->count + 1);
    set->list[set->count] =
        (struct parameter){name, (int)set->size, rows, cols, .saved_transposed = saved_transposed};
    set->size += (long)rows * cols;
    return &set->list[set->count++];
}

void parameters_free(struct parameters *set)
{
    for (int i = 0; i < set->count; i++)
        free(set->list[i].name);
    free(set->list);
}

struct mat parameter_view(struct mat flat, const struct parameter *parameter)
{
    return mat_over(mat_at(flat, 0, parameter->offset), F32, parameter->rows, parameter->cols);
}

void parameters_sync(const struct parameters *set)
{
    struct mat_copy *copies = xcalloc(set->count, sizeof *copies);
    int count = 0;
    for (const struct parameter *p = set->list; p < set->list + set->count; p++)
        if (p->working.data)
            copies[count++] = (struct mat_copy){p->working, parameter_view(set->value, p)};
    set->be->ops->copy(set->be, copies, count);
    free(copies);
}

struct named_mat parameter_as_saved(struct mat flat, const struct parameter *parameter)
{
    struct mat m = parameter_view(flat, parameter);
    return (struct named_mat){parameter->name, parameter->saved_transposed ? mat_t(m) : m, parameter->vector};
}

bool parameters_save(const struct parameters *set, struct mat flat, const char *folder, const char *file,
                     struct error *err)
{
    struct named_mat *list = xcalloc(set->count, sizeof *list);
    for (int i = 0; i < set->count; i++)
        list[i] = parameter_as_saved(flat, &set->list[i]);
    char *path = xformat("%s/%s", folder, file);
    bool ok = tensors_save(path, set->be, list, set->count, err);
    free(path);
    free(list);
    return ok;
}

bool parameters_load_from(const struct parameters *set, struct mat flat, const struct tensors *from,
                          struct error *err)
{
    for (const struct parameter *p = set->list; p < set->list + set->count; p++)
        if (!tensors_load(from, p->name, set->be, parameter_as_saved(flat, p).mat, err))
            return false;
    return true;
}

bool parameters_load(const struct parameters *set, struct mat flat, const char *folder, const char *file,
                     struct error *err)
{
    struct tensors tensors = {0};
    char *path = xformat("%s/%s", folder, file);
    bool ok = tensors_add_file(&tensors, path, err) && parameters_load_from(set, flat, &tensors, err);
    tensors_close(&tensors);
    free(path);
    return ok;
}
