/* Dense layers with a ReLU between each two. */
#pragma once

#include "treenn/dense.h"

enum { MLP_ROWS = 1024, MLP_MAX_LAYERS = 8, MLP_MAX_WIDTH = 4096 };

struct mlp_shape {
    int inputs, outputs;
    int layers, width; /* hidden ones, of which there may be none */
};

struct mlp { /* zeroed at first; it must not move */
    struct parameters parameters;

    /* Private. */
    struct mlp_shape shape;
    struct dense layers[MLP_MAX_LAYERS + 1];
    struct mat x[MLP_MAX_LAYERS + 2], dx[MLP_MAX_LAYERS + 2]; /* each layer's input; last, the output */
    struct mat ones;
    int rows;
    struct arena memory;
};

bool mlp_open(struct mlp *mlp, struct backend *be, struct mlp_shape shape, uint64_t seed, struct error *err);
void mlp_close(struct mlp *mlp);

/* x (rows, inputs) and y (rows, outputs) are on the host, and rows is at most MLP_ROWS. */
bool mlp_forward(struct mlp *mlp, float *y, const float *x, int rows, struct error *err);

/* For the last forward pass: adds to the gradient, and returns dx (rows, inputs) on the device. */
struct mat mlp_backward(struct mlp *mlp, const float *dy);
