#include "stop/controller.h"

#include <string.h>

#include "base/memory.h"

enum { MAX_SCALAR_FEATURES = 6 };

static int encoding_width(const struct controller *c)
{
    return c->encoder ? treenn_width(c->encoder) : 0;
}

/* Writes the features that follow the encoding, and returns their number. Counts other than the height enter
 * as logarithms, and the gap as its square root, because a difference matters most between small values. */
static int scalar_features(const struct controller_config *config, const struct search_state *state,
                           float *out)
{
    float *x = out;
    if (config->features == FEATURES_ORACLE) {
        *x++ = !state->oracle_halts, *x++ = state->oracle_halts;
        return (int)(x - out);
    }
    if (config->features != FEATURES_ENCODING)
        *x++ = logf((float)state->tree_step.step + 1);
    if (config->features == FEATURES_GAP)
        *x++ = sqrtf(state->gap);
    if (config->features == FEATURES_STATISTICS)
        *x++ = (float)state->height, *x++ = logf((float)state->width);
    if (config->features == FEATURES_STATISTICS || config->with_nodes)
        *x++ = logf((float)state->nodes);
    if (!config->hide_steps_left)
        *x++ = logf((float)state->steps_left);
    return (int)(x - out);
}

static void raw_features(const struct controller *c, const struct search_state *state, const float *encoding,
                         float *x)
{
    int width = encoding_width(c);
    if (width)
        memcpy(x, encoding, width * sizeof *x);
    scalar_features(&c->config, state, x + width);
}

bool controller_open(struct controller *c, struct backend *be, uint64_t seed, struct error *err)
{
    float unused[MAX_SCALAR_FEATURES];
    c->inputs = encoding_width(c) + scalar_features(&c->config, &(struct search_state){0}, unused);
    c->mean = xcalloc(c->inputs, sizeof *c->mean);
    c->scale = xcalloc(c->inputs, sizeof *c->scale);
    c->x = xcalloc(MLP_ROWS, c->inputs * sizeof *c->x);
    c->encodings = xcalloc(MLP_ROWS, (encoding_width(c) + 1) * sizeof *c->encodings);
    struct mlp_shape shape = {c->inputs, sizeof(struct controller_output) / sizeof(float),
                              (int)c->config.layers, (int)c->config.width};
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
        for (const struct search_state *state = e->states; state < e->states + e->length; state++) {
            raw_features(c, state, state->encoding, c->x);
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
    bool run_encoder = c->encoder && (c->config.unfrozen || !states[0]->encoding);
    if (run_encoder && !encode(c, states, count, err))
        return false;
    for (int row = 0; row < count; row++) {
        float *x = c->x + (size_t)row * c->inputs;
        raw_features(c, states[row],
                     run_encoder ? c->encodings + (size_t)row * encoding_width(c) : states[row]->encoding, x);
        for (int i = 0; i < c->inputs; i++)
            x[i] = (x[i] - c->mean[i]) * c->scale[i];
    }
    return mlp_forward(&c->mlp, &outputs->continue_score, c->x, count, err);
}

void controller_backward(struct controller *c, const struct controller_output *gradients)
{
    struct backend *be = c->mlp.parameters.be;
    struct mat dz = mat_cols(mlp_backward(&c->mlp, &gradients->continue_score), 0, encoding_width(c));
    if (!c->config.unfrozen || !be->ops->download(be, c->encodings, dz, &(struct error){0}))
        return; /* if the download failed, the next one reports the error */
    /* Backpropagate through the standardisation, on the host. */
    for (size_t i = 0; i < (size_t)dz.rows * dz.cols; i++)
        c->encodings[i] *= c->scale[i % dz.cols];
    be->ops->upload(be, dz, c->encodings);
    treenn_encode_backward(c->encoder, dz);
}

bool controller_score_episode(struct controller *c, const struct episode *episode, float *continue_scores,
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

char *controller_title(const struct controller_config *config)
{
    int lengths[2];
    const char *method = choice_word(STOP_METHOD_WORDS, config->method, &lengths[0]),
               *features = choice_word(STOP_FEATURE_WORDS, config->features, &lengths[1]);
    return xformat("%.*s on %.*s%s%s%s", lengths[0], method, lengths[1], features,
                   config->unfrozen ? ", unfrozen" : "", config->with_nodes ? ", with nodes" : "",
                   config->hide_steps_left ? ", timeless" : "");
}
