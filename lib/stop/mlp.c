#include "stop/mlp.h"

#include <stdio.h>

static int input_width(struct mlp_shape shape, int layer)
{
    return !layer ? shape.inputs : layer <= shape.layers ? shape.width : shape.outputs;
}

/* Called twice: first to measure the arena, and again once the arena has its memory. */
static void assign_buffers(struct mlp *mlp)
{
    struct parameters *set = &mlp->parameters;
    set->value = arena_mat(&mlp->memory, F32, 1, (int)set->size);
    set->gradient = arena_mat(&mlp->memory, F32, 1, (int)set->size);
    mlp->ones = arena_mat(&mlp->memory, F32, MLP_ROWS, 1);
    for (int i = 0; i <= mlp->shape.layers + 1; i++) {
        mlp->x[i] = arena_mat(&mlp->memory, F32, MLP_ROWS, input_width(mlp->shape, i));
        mlp->dx[i] = arena_mat(&mlp->memory, F32, MLP_ROWS, input_width(mlp->shape, i));
    }
}

bool mlp_open(struct mlp *mlp, struct backend *be, struct mlp_shape shape, uint64_t seed, struct error *err)
{
    *mlp = (struct mlp){.parameters.be = be, .shape = shape};
    for (int i = 0; i <= shape.layers; i++) {
        char name[24];
        snprintf(name, sizeof name, "layers.%d", i);
        mlp->layers[i] =
            dense_add(&mlp->parameters, name, input_width(shape, i), input_width(shape, i + 1), true);
    }
    assign_buffers(mlp);
    if (!backend_allocate(be, &mlp->memory, err))
        return false;
    assign_buffers(mlp);

    dense_fill_ones(be, mlp->ones);
    struct rng rng = {seed};
    for (int i = 0; i <= shape.layers; i++)
        dense_initialise(mlp->layers[i], &rng);
    return true;
}

void mlp_close(struct mlp *mlp)
{
    if (mlp->parameters.be)
        backend_release(mlp->parameters.be, &mlp->memory);
    parameters_free(&mlp->parameters);
}

bool mlp_forward(struct mlp *mlp, float *y, const float *x, int rows, struct error *err)
{
    struct backend *be = mlp->parameters.be;
    struct mat in = mat_rows(mlp->x[0], 0, mlp->rows = rows);
    be->ops->upload(be, in, x);
    for (int i = 0; i <= mlp->shape.layers; i++) {
        struct mat out = mat_rows(mlp->x[i + 1], 0, rows);
        dense_forward(mlp->layers[i], out, in);
        if (i < mlp->shape.layers)
            be->ops->relu(be, out, out);
        in = out;
    }
    return be->ops->download(be, y, in, err);
}

struct mat mlp_backward(struct mlp *mlp, const float *dy)
{
    struct backend *be = mlp->parameters.be;
    struct mat dout = mat_rows(mlp->dx[mlp->shape.layers + 1], 0, mlp->rows);
    be->ops->upload(be, dout, dy);
    for (int i = mlp->shape.layers; i >= 0; i--) {
        struct mat in = mat_rows(mlp->x[i], 0, mlp->rows), din = mat_rows(mlp->dx[i], 0, mlp->rows);
        dense_backward(mlp->layers[i], din, NO_MAT, dout, in, mlp->ones);
        if (i)
            be->ops->relu_backward(be, din, din, in);
        dout = din;
    }
    return dout;
}
