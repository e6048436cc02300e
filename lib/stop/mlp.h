/* A multilayer perceptron in FP32: dense layers with a ReLU after each but the last. */
#pragma once

#include "treenn/dense.h"

enum { MLP_ROWS = 1024, MLP_MAX_LAYERS = 8, MLP_MAX_WIDTH = 4096 }; /* MLP_ROWS limits one pass */

struct mlp_shape {
    int inputs, outputs;
    int layers, width; /* the number of hidden layers, which may be 0, and their size */
};

/* The layers point to `parameters`, so an open MLP must not be moved or copied. */
struct mlp {
    struct parameters parameters;

    /* Private. */
    struct mlp_shape shape;
    struct dense layers[MLP_MAX_LAYERS + 1];
    struct mat x[MLP_MAX_LAYERS + 2], dx[MLP_MAX_LAYERS + 2]; /* each layer's input, and then the output */
    struct mat ones;
    int rows; /* in the last forward pass */
    struct arena memory;
};

/* Allocates the network and gives it random weights. mlp_close also accepts a zeroed or failed MLP. */
bool mlp_open(struct mlp *mlp, struct backend *be, struct mlp_shape shape, uint64_t seed, struct error *err);
void mlp_close(struct mlp *mlp);

/* Overwrites y (rows, outputs), given x (rows, inputs). Both are on the host, and rows <= MLP_ROWS. */
bool mlp_forward(struct mlp *mlp, float *y, const float *x, int rows, struct error *err);

/* The backward pass of the last mlp_forward, given dy (rows, outputs) on the host. Adds to the parameters'
 * gradient, and returns dx (rows, inputs), which is on the back end and belongs to the MLP. */
struct mat mlp_backward(struct mlp *mlp, const float *dy);
