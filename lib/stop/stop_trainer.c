#include "stop/stop_trainer.h"

#include "base/memory.h"
#include "stop/stop_checkpoint.h"
#include "stop/stop_metrics.h"

static void lay_out(struct stop_trainer *trainer)
{
    trainer->squares = arena_mat(&trainer->memory, F32, 1, 1);
    for (struct trained_network *p = trainer->networks; p < trainer->networks + trainer->network_count; p++)
        p->best = arena_mat(&trainer->memory, F32, 1, (int)p->optimizer.parameters->size);
}

bool stop_trainer_open(struct stop_trainer *trainer, struct error *err)
{
    struct controller *c = trainer->controller;
    const struct optimizer_settings adam = {.max_grad_norm = 1, .beta1 = 0.9, .beta2 = 0.999};
    trainer->rng = first_rng(trainer->settings);
    trainer->best_score = INFINITY;
    trainer->began = clock_seconds();
    for (int i = 0; i < 1 + c->design.unfrozen; i++) {
        struct trained_network *network = &trainer->networks[trainer->network_count++];
        struct parameters *set = i ? treenn_parameters(c->encoder) : &c->mlp.parameters;
        if (!optimizer_open(&network->optimizer, adam, set, err))
            return false;
    }
    lay_out(trainer);
    if (!backend_allocate(stop_trainer_backend(trainer), &trainer->memory, err))
        return false;
    lay_out(trainer);
    return true;
}

void stop_trainer_close(struct stop_trainer *trainer)
{
    for (int i = 0; i < trainer->network_count; i++)
        optimizer_close(&trainer->networks[i].optimizer);
    backend_release(stop_trainer_backend(trainer), &trainer->memory);
}

void stop_trainer_update(struct stop_trainer *trainer)
{
    trainer->updates++;
    for (int i = 0; i < trainer->network_count; i++)
        optimizer_step(&trainer->networks[i].optimizer, trainer->updates, trainer->settings->learning_rate,
                       trainer->squares);
}

static bool validate(struct stop_trainer *trainer, struct stop_metrics *card, struct error *err)
{
    float continue_scores[TREE_MAX_EXPANSIONS];
    for (int i = 0; i < trainer->validation->count; i++) {
        if (!controller_follow(trainer->controller, &trainer->validation->list[i], continue_scores, err))
            return false;
        stop_metrics_add(card, &trainer->validation->list[i], continue_scores);
    }
    return true;
}

/* A rule is judged by its regret, and a probe or a control by its own loss. */
static double score_of(const struct stop_trainer_settings *s, const struct stop_metrics *card)
{
    if (s->design.method != STOP_PROBE && s->design.features != FEATURES_ORACLE)
        return card->regret / card->episodes;
    return (predicts_advantage(&s->design) ? card->squared_error : card->cross_entropy) / card->steps;
}

static void keep_if_best(struct stop_trainer *trainer, long round, double score)
{
    struct backend *be = stop_trainer_backend(trainer);
    if (score >= trainer->best_score)
        return;
    trainer->best_score = score, trainer->best_round = round;
    for (struct trained_network *p = trainer->networks; p < trainer->networks + trainer->network_count; p++)
        be->ops->copy(be, &(struct mat_copy){p->best, p->optimizer.parameters->value}, 1);
}

void stop_trainer_show(struct stop_trainer *trainer, struct str *record)
{
    str_putc(record, '\n');
    filter_write_text(trainer->filter, record->data, record->length, 1);
    filter_flush();
}

bool stop_trainer_end_round(struct stop_trainer *trainer, struct str *members, struct error *err)
{
    const struct stop_trainer_settings *s = trainer->settings;
    struct stop_metrics card = {0};
    long round = ++trainer->rounds_done;
    if ((trainer->diverged = !validate(trainer, &card, err)))
        return fail_in(err, "round %ld", round);
    keep_if_best(trainer, round, score_of(s, &card));

    struct str line = {0};
    char *title = controller_title(&s->design);
    emit_open(&line, NULL, '{');
    emit_string(&line, "controller", title);
    emit_long(&line, "round", round);
    emit_long(&line, "rounds", rounds_of(s));
    emit_long(&line, "best_round", trainer->best_round);
    str_printf(&line, ",%s", members->data);
    emit_open(&line, "validation", '{');
    stop_metrics_emit(&card, predicts_advantage(&s->design), &line);
    emit_close(&line, '}');
    emit_double(&line, "seconds", clock_seconds() - trainer->began);
    emit_close(&line, '}');
    bool ok = !trainer->checkpoint || stop_checkpoint_save(trainer->checkpoint, trainer, line.data, err);
    if (ok)
        stop_trainer_show(trainer, &line);
    trainer->began = clock_seconds();
    str_clear(members);
    str_free(&line);
    free(title);
    return ok;
}

void stop_trainer_restore_best(struct stop_trainer *trainer, struct str *facts)
{
    for (struct trained_network *p = trainer->networks; p < trainer->networks + trainer->network_count; p++) {
        const struct parameters *set = p->optimizer.parameters;
        set->be->ops->copy(set->be, &(struct mat_copy){set->value, p->best}, 1);
        parameters_sync(set);
    }
    note("keeping round %ld of %ld", trainer->best_round, rounds_of(trainer->settings));
    emit_long(facts, "best_round", trainer->best_round);
}
