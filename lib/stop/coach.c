#include "stop/coach.h"

#include "base/memory.h"
#include "stop/scorecard.h"

bool coach_open(struct coach *coach, struct error *err)
{
    struct controller *c = coach->controller;
    const struct optimizer_settings adam = {.max_grad_norm = 1, .beta1 = 0.9, .beta2 = 0.999};
    coach->best_score = INFINITY;
    coach->began = clock_seconds();
    for (int i = 0; i < 1 + c->design.unfrozen; i++) {
        struct pupil *pupil = &coach->pupils[coach->pupil_count++];
        struct parameters *set = i ? treenn_parameters(c->encoder) : &c->mlp.parameters;
        pupil->best = xcalloc(set->size, sizeof *pupil->best);
        if (!optimizer_open(&pupil->optimizer, adam, set, err))
            return false;
    }
    arena_mat(&coach->memory, F32, 1, 1);
    if (!backend_allocate(c->mlp.parameters.be, &coach->memory, err))
        return false;
    coach->squares = arena_mat(&coach->memory, F32, 1, 1);
    return true;
}

void coach_close(struct coach *coach)
{
    for (int i = 0; i < coach->pupil_count; i++) {
        optimizer_close(&coach->pupils[i].optimizer);
        free(coach->pupils[i].best);
    }
    backend_release(coach->controller->mlp.parameters.be, &coach->memory);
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

static bool keep_if_best(struct coach *coach, long round, double score, struct error *err)
{
    if (score >= coach->best_score)
        return true;
    coach->best_score = score, coach->best_round = round;
    for (struct pupil *p = coach->pupils; p < coach->pupils + coach->pupil_count; p++) {
        const struct parameters *set = p->optimizer.parameters;
        if (!set->be->ops->download(set->be, p->best, set->value, err))
            return false;
    }
    return true;
}

bool coach_end_round(struct coach *coach, long round, struct str *members, struct error *err)
{
    const struct coach_settings *s = coach->settings;
    struct scorecard card = {0};
    if (!validate(coach, &card, err) || !keep_if_best(coach, round, score_of(s, &card), err))
        return fail_in(err, "round %ld", round);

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
    str_puts(&line, "}\n");
    filter_write_text(coach->filter, line.data, line.length, 1);
    filter_flush();
    coach->began = clock_seconds();
    str_clear(members);
    str_free(&line);
    free(title);
    return true;
}

void coach_restore_best(struct coach *coach, struct str *facts)
{
    for (struct pupil *p = coach->pupils; p < coach->pupils + coach->pupil_count; p++) {
        const struct parameters *set = p->optimizer.parameters;
        set->be->ops->upload(set->be, set->value, p->best);
        parameters_publish(set);
    }
    note("keeping round %ld of %ld", coach->best_round, rounds_of(coach->settings));
    emit_long(facts, "best_round", coach->best_round);
}
