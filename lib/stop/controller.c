#include "stop/controller.h"

#include <string.h>

#include "base/memory.h"

enum { MAX_PLAIN_FEATURES = 6 };

static int encoding_width(const struct controller *c)
{
    return c->encoder ? treenn_width(c->encoder) : 0;
}

/* Those after the encoding; returns their number. One step more matters most when there are few, and so does
 * a little more gap when it is small. */
static int plain_features(const struct controller_config *d, const struct search_state *m, float *out)
{
    float *x = out;
    if (d->features == FEATURES_ORACLE) {
        *x++ = !m->oracle_halts, *x++ = m->oracle_halts;
        return (int)(x - out);
    }
    if (d->features != FEATURES_ENCODING)
        *x++ = logf((float)m->tree_step.step + 1);
    if (d->features == FEATURES_GAP)
        *x++ = sqrtf(m->gap);
    if (d->features == FEATURES_STATISTICS)
        *x++ = (float)m->height, *x++ = logf((float)m->width);
    if (d->features == FEATURES_STATISTICS || d->with_nodes)
        *x++ = logf((float)m->nodes);
    if (!d->hide_steps_left)
        *x++ = logf((float)m->left);
    return (int)(x - out);
}

static void features(const struct controller *c, const struct search_state *m, const float *encoding,
                     float *x)
{
    int width = encoding_width(c);
    if (width)
        memcpy(x, encoding, width * sizeof *x);
    plain_features(&c->design, m, x + width);
}

bool controller_open(struct controller *c, struct backend *be, uint64_t seed, struct error *err)
{
    float unused[MAX_PLAIN_FEATURES];
    c->inputs = encoding_width(c) + plain_features(&c->design, &(struct search_state){0}, unused);
    c->mean = xcalloc(c->inputs, sizeof *c->mean);
    c->scale = xcalloc(c->inputs, sizeof *c->scale);
    c->x = xcalloc(MLP_ROWS, c->inputs * sizeof *c->x);
    c->encodings = xcalloc(MLP_ROWS, (encoding_width(c) + 1) * sizeof *c->encodings);
    struct mlp_shape shape = {c->inputs, sizeof(struct controller_output) / sizeof(float),
                              (int)c->design.layers, (int)c->design.width};
    return mlp_open(&c->mlp, be, shape, seed, err);
}

void controller_close(struct controller *c)
{
    mlp_close(&c->mlp);
    treenn_close(c->encoder);
    free(c->mean);
    free(c->scale);
    free(c->x);
    free(c->encodings);
}

void controller_standardise(struct controller *c, const struct episodes *training)
{
    double *sums = xcalloc(c->inputs, 2 * sizeof *sums), *squares = sums + c->inputs;
    for (const struct episode *e = training->list; e < training->list + training->count; e++)
        for (const struct search_state *m = e->states; m < e->states + e->length; m++) {
            features(c, m, m->encoding, c->x);
            for (int i = 0; i < c->inputs; i++)
                sums[i] += c->x[i], squares[i] += (double)c->x[i] * c->x[i];
        }
    for (int i = 0; i < c->inputs; i++) {
        double mean = sums[i] / (double)training->steps;
        double deviation = sqrt(fmax(0, squares[i] / (double)training->steps - mean * mean));
        c->mean[i] = (float)mean;
        c->scale[i] = deviation > 1e-4 ? (float)(1 / deviation) : 1;
    }
    free(sums);
}

static bool encode(struct controller *c, const struct search_state *const *states, int count,
                   struct error *err)
{
    struct backend *be = c->mlp.parameters.be;
    struct tree_at_step tree_steps[MLP_ROWS];
    struct mat z;
    for (int i = 0; i < count; i++)
        tree_steps[i] = states[i]->tree_step;
    return treenn_encode(c->encoder, tree_steps, count, &z, err) &&
           be->ops->download(be, c->encodings, z, err);
}

bool controller_forward(struct controller *c, const struct search_state *const *states, int count,
                        struct controller_output *outputs, struct error *err)
{
    bool afresh = c->encoder && (c->design.unfrozen || !states[0]->encoding);
    if (afresh && !encode(c, states, count, err))
        return false;
    for (int row = 0; row < count; row++) {
        float *x = c->x + (size_t)row * c->inputs;
        features(c, states[row],
                 afresh ? c->encodings + (size_t)row * encoding_width(c) : states[row]->encoding, x);
        for (int i = 0; i < c->inputs; i++)
            x[i] = (x[i] - c->mean[i]) * c->scale[i];
    }
    return mlp_forward(&c->mlp, &outputs->continue_score, c->x, count, err);
}

void controller_backward(struct controller *c, const struct controller_output *gradients)
{
    struct backend *be = c->mlp.parameters.be;
    struct mat dz = mat_cols(mlp_backward(&c->mlp, &gradients->continue_score), 0, encoding_width(c));
    if (!c->design.unfrozen || !be->ops->download(be, c->encodings, dz, &(struct error){0}))
        return; /* a device that has failed says so at the next download too */
    for (size_t i = 0; i < (size_t)dz.rows * dz.cols; i++)
        c->encodings[i] *= c->scale[i % dz.cols];
    be->ops->upload(be, dz, c->encodings);
    treenn_encode_backward(c->encoder, dz);
}

bool controller_follow(struct controller *c, const struct episode *episode, float *continue_scores,
                       struct error *err)
{
    const struct search_state *states[MLP_ROWS];
    struct controller_output outputs[MLP_ROWS];
    for (int first = 0; first < episode->length; first += MLP_ROWS) {
        int count = MIN(MLP_ROWS, episode->length - first);
        for (int i = 0; i < count; i++)
            states[i] = &episode->states[first + i];
        if (!controller_forward(c, states, count, outputs, err))
            return false;
        for (int i = 0; i < count; i++)
            if (!isfinite(continue_scores[first + i] = outputs[i].continue_score))
                return fail(err, "the controller's output is not finite");
    }
    return true;
}

char *controller_title(const struct controller_config *d)
{
    int lengths[2];
    const char *method = choice_word(STOP_METHOD_WORDS, d->method, &lengths[0]),
               *features = choice_word(STOP_FEATURE_WORDS, d->features, &lengths[1]);
    return xformat("%.*s on %.*s%s%s%s", lengths[0], method, lengths[1], features,
                   d->unfrozen ? ", unfrozen" : "", d->with_nodes ? ", with nodes" : "",
                   d->hide_steps_left ? ", timeless" : "");
}
