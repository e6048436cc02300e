#include "tree/evaluator.h"

#include <string.h>

#include "base/emit.h"
#include "base/memory.h"
#include "chess/notation.h"
#include "tree/engine_priors.h"
#include "tree/model_evaluator.h"

enum { MAX_MULTIPV = 32 };

struct evaluator {
    struct pool *pool;               /* NULL for a model */
    struct model_evaluator **models; /* one for each worker; NULL for an engine */
    int model_count;
    struct search_request limits;
    int kind, children;
};

static bool configure(struct pool *pool, const struct evaluator_settings *s, struct error *err)
{
    if (s->kind == EVALUATOR_LC0)
        return pool_set(pool, "VerboseMoveStats", "true", err) &&
               (!s->weights || pool_set(pool, "WeightsFile", s->weights, err));
    /* The hash table is cleared before each search. Clearing one of the default size would take longer than
     * these short searches, so use 1 MB. */
    return pool_set(pool, "UCI_ShowWDL", "true", err) && pool_set_number(pool, "Hash", 1, err) &&
           pool_set_number(pool, "MultiPV", s->children == CHILDREN_EACH ? 1 : MAX_MULTIPV, err);
}

static struct evaluator *open_models(const struct evaluator_settings *s, int jobs, struct error *err)
{
    struct evaluator *e = xcalloc(1, sizeof *e);
    *e = (struct evaluator){
        .models = xcalloc(jobs, sizeof(struct model_evaluator *)), .kind = s->kind, CHILDREN_EACH};
    if (s->lc0 || s->nodes)
        error_set(err, "the options lc0 and nodes are for engines, and the evaluator is a model");
    while (!err->failed && e->model_count < jobs)
        e->models[e->model_count++] = model_evaluator_open(s->weights ? s->weights : BUILTIN, err);
    if (!err->failed)
        return e;
    evaluator_close(e);
    return NULL;
}

struct evaluator *evaluator_open(const struct evaluator_settings *s, int jobs, struct error *err)
{
    static const long default_nodes[][2] = {[EVALUATOR_STOCKFISH] = {1000, 100}, [EVALUATOR_LC0] = {64, 1}};
    struct stockfish_settings engine = s->stockfish;
    if (s->kind == EVALUATOR_MODEL)
        return open_models(s, jobs, err);
    if (s->kind == EVALUATOR_LC0)
        engine.path = s->lc0 ? s->lc0 : "lc0";
    else if (s->lc0 || s->weights) {
        error_set(err, "the options lc0 and weights are only for the evaluator lc0");
        return NULL;
    }
    struct evaluator *e = xcalloc(1, sizeof *e);
    *e = (struct evaluator){
        .limits = {.nodes = s->nodes ? s->nodes : default_nodes[s->kind][s->children],
                   .listen = s->kind == EVALUATOR_LC0 ? engine_priors_read_lc0 : engine_priors_read_multipv},
        .kind = s->kind,
        .children = s->children};
    if ((e->pool = stockfish_open(&engine, jobs, &e->limits, err)) && configure(e->pool, s, err))
        return e;
    if (!e->pool && !strcmp(engine.path ? engine.path : "", "lc0"))
        error_set(
            err,
            "cannot start lc0 from PATH or /usr/games; get it from lczero.org, and name it with --lc0 ./FILE");
    evaluator_close(e);
    return NULL;
}

void evaluator_close(struct evaluator *e)
{
    if (!e)
        return;
    pool_close(e->pool);
    while (e->model_count)
        model_evaluator_close(e->models[--e->model_count]);
    free(e->models);
    free(e);
}

/* Runs one engine search, and fills `priors` from the engine's output. */
static enum search_status search_position(struct evaluator *e, int worker, const struct board *board,
                                          struct engine_priors *priors, struct error *err)
{
    struct fen fen = fen_of(board);
    struct search_request search = e->limits;
    struct search_result result;
    search.fen = fen.text, search.listener = priors;
    priors->board = board;
    enum search_status status = pool_search(e->pool, worker, &search, &result, err);
    if (status != SEARCH_OK || engine_priors_finish(priors))
        return status;
    error_set(err, "%s gave no legal move with win/draw/loss probabilities in %s", pool_name(e->pool),
              fen.text);
    return SEARCH_BAD_POSITION;
}

static void set_uniform_priors(const struct board *board, struct engine_priors *priors)
{
    struct move_list legal;
    legal_moves(board, &legal);
    for (priors->count = 0; priors->count < legal.count; priors->count++)
        priors->moves[priors->count] = (struct move_prior){legal.moves[priors->count], .prior = 1};
}

/* Sets each move's WDL from a search of the position after the move. Finished games are skipped; tree/mcts.c
 * scores them by the rules. */
static enum search_status search_each_child(struct evaluator *e, int worker, const struct board *board,
                                            struct engine_priors *moves, struct error *err)
{
    for (struct move_prior *entry = moves->moves; entry < moves->moves + moves->count; entry++) {
        struct board child = *board;
        struct engine_priors replies;
        make_move(&child, entry->move);
        if (board_ending(&child))
            continue;
        enum search_status status = search_position(e, worker, &child, &replies, err);
        if (status != SEARCH_OK)
            return status;
        entry->wdl = wdl_flip(replies.position_wdl);
    }
    return SEARCH_OK;
}

static enum search_status expand_by_engine(struct evaluator *e, int worker, const struct board *board,
                                           struct tree_node children[static MAX_MOVES], int *count,
                                           struct error *err)
{
    struct engine_priors moves;
    enum search_status status = SEARCH_OK;
    if (e->kind == EVALUATOR_STOCKFISH && e->children == CHILDREN_EACH)
        set_uniform_priors(board, &moves);
    else
        status = search_position(e, worker, board, &moves, err);
    if (status == SEARCH_OK && e->children == CHILDREN_EACH)
        status = search_each_child(e, worker, board, &moves, err);
    if (status != SEARCH_OK)
        return status;

    for (*count = 0; *count < moves.count; ++*count) {
        const struct move_prior *entry = &moves.moves[*count];
        children[*count] = (struct tree_node){.move = entry->move, entry->prior, wdl_flip(entry->wdl)};
    }
    return SEARCH_OK;
}

enum search_status evaluator_expand(struct evaluator *e, int worker, const struct board *board,
                                    struct tree_node children[static MAX_MOVES], int *count,
                                    struct error *err)
{
    enum search_status status = SEARCH_OK;
    if (e->pool)
        status = expand_by_engine(e, worker, board, children, count, err);
    else if (!model_evaluator_expand(e->models[worker], board, children, count, err))
        status = SEARCH_BAD_ENGINE;
    if (status != SEARCH_OK)
        return status;

    double sum = 0;
    for (int i = 0; i < *count; i++)
        sum += children[i].prior;
    for (struct tree_node *child = children; child < children + *count; child++) {
        child->prior = (float)to_five_places(sum > 0 ? child->prior / sum : 1.0 / *count);
        child->wdl =
            (struct wdl){(float)to_five_places(child->wdl.win), (float)to_five_places(child->wdl.loss)};
    }
    return SEARCH_OK;
}

void evaluator_emit_identity(const struct evaluator *e, struct str *out)
{
    emit_choice(out, "evaluator", EVALUATOR_WORDS, e->kind);
    emit_choice(out, "children", CHILDREN_WORDS, e->children);
    if (e->models)
        emit_string(out, "model_id", model_evaluator_model(*e->models)->id.hex);
    else
        pool_emit_identity(e->pool, &e->limits, out);
}

void evaluator_emit_facts(const struct evaluator *e, struct str *facts)
{
    emit_open(facts, "engine", '{');
    evaluator_emit_identity(e, facts);
    if (e->pool)
        pool_emit_usage(e->pool, facts);
    emit_close(facts, '}');
}
