#include "treenn/dense.h"

#include <math.h>

#include "base/memory.h"

struct dense dense_add(struct parameters *set, const char *name, int inputs, int outputs, bool biased)
{
    struct dense layer = {set, set->count, biased ? set->count + 1 : -1};
    parameters_add(set, xformat("%s.weight", name), outputs, inputs, false);
    if (biased)
        parameters_add(set, xformat("%s.bias", name), 1, outputs, false)->vector = true;
    return layer;
}

static struct mat parameter_value(struct dense layer, int index)
{
    return parameter_view(layer.set->value, &layer.set->list[index]);
}

static void fill_uniform(struct backend *be, struct mat to, double bound, struct rng *rng)
{
    float *values = xcalloc(mat_bytes(to), 1);
    for (long i = 0; i < (long)to.rows * to.cols; i++)
        values[i] = (2 * rng_uniform(rng) - 1) * bound;
    be->ops->upload(be, to, values);
    free(values);
}

void dense_initialise(struct dense layer, struct rng *rng)
{
    struct mat weight = parameter_value(layer, layer.weight);
    fill_uniform(layer.set->be, weight, 1 / sqrt(weight.cols), rng);
    if (layer.bias >= 0)
        fill_uniform(layer.set->be, parameter_value(layer, layer.bias), 1 / sqrt(weight.cols), rng);
}

void dense_fill_ones(struct backend *be, struct mat ones)
{
    float *values = xcalloc(ones.rows + 1, sizeof *values);
    for (int i = 0; i < ones.rows; i++)
        values[i] = 1;
    be->ops->upload(be, mat_over(ones.data, F32, 1, ones.rows), values);
    free(values);
}

void dense_forward(struct dense layer, struct mat y, struct mat x)
{
    struct backend *be = layer.set->be;
    struct mat bias = layer.bias < 0 ? NO_MAT : parameter_value(layer, layer.bias);
    if (!x.data)
        return be->ops->copy(be, &(struct mat_copy){y, mat_repeated(bias, y.rows)}, 1);
    be->ops->matmul(be, y, mat_repeated(bias, y.rows), 1,
                    &(struct product){x, mat_t(parameter_value(layer, layer.weight))}, 1);
}

void dense_backward_input(struct dense layer, struct mat dx, struct mat addend, struct mat dy)
{
    struct backend *be = layer.set->be;
    be->ops->matmul(be, dx, addend, 1, &(struct product){dy, parameter_value(layer, layer.weight)}, 1);
}

static void add_to_gradient(struct dense layer, int index, struct product product)
{
    struct backend *be = layer.set->be;
    struct mat gradient = parameter_view(layer.set->gradient, &layer.set->list[index]);
    be->ops->matmul(be, gradient, gradient, 1, &product, 1);
}

void dense_backward(struct dense layer, struct mat dx, struct mat addend, struct mat dy, struct mat x,
                    struct mat ones)
{
    if (!dy.rows)
        return;
    if (x.data)
        add_to_gradient(layer, layer.weight, (struct product){mat_t(dy), x});
    if (layer.bias >= 0)
        add_to_gradient(layer, layer.bias, (struct product){mat_t(mat_rows(ones, 0, dy.rows)), dy});
    if (dx.data)
        dense_backward_input(layer, dx, addend, dy);
}
