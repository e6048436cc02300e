#include "tree/model_evaluator.h"

#include "base/memory.h"

struct model_evaluator {
    struct backend *be;
    struct model *model;
    struct inference inference;
    struct board_network network;
    struct evaluation evaluations[1 + MAX_MOVES]; /* the parent's, and then each child's */
};

struct model_evaluator *model_evaluator_open(const char *name, struct error *err)
{
    struct model_evaluator *e = xcalloc(1, sizeof *e);
    if (!(e->be = backend_open(DEVICE_CPU, GPU_FALLBACK_ALLOWED, 1, err)) ||
        !(e->model = model_open(name, NULL, err)) ||
        (e->model->config.value_bins && !model_load(e->model, e->be, load_mode_for(e->be, -1), err)) ||
        !board_network_check(e->model, err)) {
        model_evaluator_close(e);
        return NULL;
    }
    struct pass_mode mode = {.precision = model_precision(e->model, -1)};
    e->inference =
        (struct inference){transformer_create(e->model, NULL, mode), .memory_limit = backend_limit(e->be, 0)};
    e->network.inference = &e->inference;
    return e;
}

void model_evaluator_close(struct model_evaluator *e)
{
    if (!e)
        return;
    board_network_free(&e->network);
    inference_free(&e->inference);
    model_close(e->model);
    backend_close(e->be);
    free(e);
}

const struct model *model_evaluator_model(const struct model_evaluator *e)
{
    return e->model;
}

bool model_evaluator_expand(struct model_evaluator *e, const struct board *board,
                            struct tree_node children[static MAX_MOVES], int *count, struct error *err)
{
    struct evaluation *parent = e->evaluations, *after = parent + 1, *batch[1 + MAX_MOVES] = {parent};
    int batch_size = 1;
    parent->board = *board;
    legal_moves(board, &parent->legal);
    *count = parent->legal.count;
    for (int i = 0; i < *count; i++) {
        after[i].board = *board;
        after[i].wdl = (struct wdl){0};
        make_move(&after[i].board, parent->legal.moves[i]);
        legal_moves(&after[i].board, &after[i].legal);
        if (after[i].legal.count)
            batch[batch_size++] = &after[i];
    }
    if (!board_network_evaluate(&e->network, batch, batch_size, err))
        return false;
    for (int i = 0; i < *count; i++)
        children[i] =
            (struct tree_node){.move = parent->legal.moves[i], expf(parent->logprobs[i]), after[i].wdl};
    return true;
}
