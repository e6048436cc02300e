#include "stop/stop_trainer.h"

#include "base/memory.h"
#include "stop/stop_checkpoint.h"
#include "stop/stop_metrics.h"

static void lay_out(struct coach *coach)
{
    coach->squares = arena_mat(&coach->memory, F32, 1, 1);
    for (struct pupil *p = coach->pupils; p < coach->pupils + coach->pupil_count; p++)
        p->best = arena_mat(&coach->memory, F32, 1, (int)p->optimizer.parameters->size);
}

bool coach_open(struct coach *coach, struct error *err)
{
    struct controller *c = coach->controller;
    const struct optimizer_settings adam = {.max_grad_norm = 1, .beta1 = 0.9, .beta2 = 0.999};
    coach->rng = first_rng(coach->settings);
    coach->best_score = INFINITY;
    coach->began = clock_seconds();
    for (int i = 0; i < 1 + c->design.unfrozen; i++) {
        struct pupil *pupil = &coach->pupils[coach->pupil_count++];
        struct parameters *set = i ? treenn_parameters(c->encoder) : &c->mlp.parameters;
        if (!optimizer_open(&pupil->optimizer, adam, set, err))
            return false;
    }
    lay_out(coach);
    if (!backend_allocate(coach_backend(coach), &coach->memory, err))
        return false;
    lay_out(coach);
    return true;
}

void coach_close(struct coach *coach)
{
    for (int i = 0; i < coach->pupil_count; i++)
        optimizer_close(&coach->pupils[i].optimizer);
    backend_release(coach_backend(coach), &coach->memory);
}

void coach_update(struct coach *coach)
{
    coach->updates++;
    for (int i = 0; i < coach->pupil_count; i++)
        optimizer_step(&coach->pupils[i].optimizer, coach->updates, coach->settings->learning_rate,
                       coach->squares);
}

static bool validate(struct coach *coach, struct scorecard *card, struct error *err)
{
    float urges[TREE_MAX_EXPANSIONS];
    for (int i = 0; i < coach->validation->count; i++) {
        if (!controller_follow(coach->controller, &coach->validation->list[i], urges, err))
            return false;
        scorecard_add(card, &coach->validation->list[i], urges);
    }
    return true;
}

/* A rule is judged by its regret, and a probe or a control by its own loss. */
static double score_of(const struct coach_settings *s, const struct scorecard *card)
{
    if (s->design.method != STOP_PROBE && s->design.features != FEATURES_ORACLE)
        return card->regret / card->episodes;
    return (predicts_advantage(&s->design) ? card->squared_error : card->cross_entropy) / card->steps;
}

static void keep_if_best(struct coach *coach, long round, double score)
{
    struct backend *be = coach_backend(coach);
    if (score >= coach->best_score)
        return;
    coach->best_score = score, coach->best_round = round;
    for (struct pupil *p = coach->pupils; p < coach->pupils + coach->pupil_count; p++)
        be->ops->copy(be, &(struct transfer){p->best, p->optimizer.parameters->value}, 1);
}

void coach_show(struct coach *coach, struct str *record)
{
    str_putc(record, '\n');
    filter_write_text(coach->filter, record->data, record->length, 1);
    filter_flush();
}

bool coach_end_round(struct coach *coach, struct str *members, struct error *err)
{
    const struct coach_settings *s = coach->settings;
    struct scorecard card = {0};
    long round = ++coach->rounds_done;
    if ((coach->diverged = !validate(coach, &card, err)))
        return fail_in(err, "round %ld", round);
    keep_if_best(coach, round, score_of(s, &card));

    struct str line = {0};
    char *title = controller_title(&s->design);
    emit_open(&line, NULL, '{');
    emit_string(&line, "controller", title);
    emit_long(&line, "round", round);
    emit_long(&line, "rounds", rounds_of(s));
    emit_long(&line, "best_round", coach->best_round);
    str_printf(&line, ",%s", members->data);
    emit_open(&line, "validation", '{');
    scorecard_emit(&card, predicts_advantage(&s->design), &line);
    emit_close(&line, '}');
    emit_double(&line, "seconds", clock_seconds() - coach->began);
    emit_close(&line, '}');
    bool ok = !coach->checkpoint || coach_checkpoint_save(coach->checkpoint, coach, line.data, err);
    if (ok)
        coach_show(coach, &line);
    coach->began = clock_seconds();
    str_clear(members);
    str_free(&line);
    free(title);
    return ok;
}

void coach_restore_best(struct coach *coach, struct str *facts)
{
    for (struct pupil *p = coach->pupils; p < coach->pupils + coach->pupil_count; p++) {
        const struct parameters *set = p->optimizer.parameters;
        set->be->ops->copy(set->be, &(struct transfer){set->value, p->best}, 1);
        parameters_publish(set);
    }
    note("keeping round %ld of %ld", coach->best_round, rounds_of(coach->settings));
    emit_long(facts, "best_round", coach->best_round);
}
