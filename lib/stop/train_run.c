#include "stop/train_run.h"

#include "base/atomic_dir.h"
#include "base/file.h"
#include "stop/controller_file.h"
#include "stop/stop_checkpoint.h"

static void default_to(long *setting, long usual)
{
    if (*setting < 0)
        *setting = usual;
}

bool schooling_settle(struct coach_settings *s, struct error *err)
{
    static const struct {
        long layers, width, batch_size;
    } usual[] = {[STOP_ADVANTAGE] = {3, 256, 1024}, [STOP_PPO] = {2, 64, 128}, [STOP_PROBE] = {0, 128, 1024}};
    struct controller_design *d = &s->design;
    default_to(&d->layers, usual[d->method].layers);
    default_to(&d->width, usual[d->method].width);
    default_to(&s->batch_size, usual[d->method].batch_size);
    if (d->features < 0)
        d->features = s->ppo.bandit ? FEATURES_ORACLE : FEATURES_ENCODING;

    if (!s->out && d->method != STOP_PROBE && d->features != FEATURES_ORACLE)
        return fail(err, "give --out, a folder for the controller");
    if (!s->encoder && d->features == FEATURES_ENCODING)
        return fail(err, "give --encoder, a model from tree-train, or other --features");
    if (d->unfrozen && d->features != FEATURES_ENCODING)
        return fail(err, "--unfrozen is for --features encoding");
    if (s->ppo.bandit && (d->method != STOP_PPO || d->features != FEATURES_ORACLE))
        return fail(err, "--bandit is for --method ppo, on --features oracle");
    return d->method != STOP_PPO || s->batch_size <= MLP_ROWS ||
           fail(err, "PPO's --batch-size is at most %d", MLP_ROWS);
}

static bool read_episodes(struct syllabus *syllabus, struct filter *filter, struct error *err)
{
    enum split split;
    filter_hash_input(filter);
    for (struct record *record; (record = filter_next(filter));) {
        if (syllabus_admit(syllabus, record, &split) && split != SPLIT_TEST)
            syllabus_add(syllabus, record, split, err);
        if (err->failed)
            return fail_in(err, "%s:%ld", record->file, record->line_number);
        if (record->bad.failed)
            filter_reject(filter, record);
    }
    for (split = SPLIT_TRAIN; split < SPLIT_TEST; split++) {
        const struct episodes *set = &syllabus->of[split];
        if (!set->count)
            return fail(err, "there are no %s episodes; `split` marks the roots", split_name(split));
        note("%s: %d episodes of %ld steps in all", split_name(split), set->count, set->steps);
        emit_long(&filter->facts, split == SPLIT_TRAIN ? "training_episodes" : "validation_episodes",
                  set->count);
    }
    study_emit(&syllabus->study, &filter->facts);
    return true;
}

/* Ends a draft of `out`. Its checkpoint has no more use once a controller is there, or if the run diverged,
 * which it would only do again. The draft's lock keeps other runs away from the checkpoint too. */
static void release_out(struct draft *draft, const char *out, bool diverged)
{
    if (draft->folder && (diverged || file_exists_in(out, CONTROLLER_FILE)))
        coach_checkpoint_remove(out);
    draft_end(draft);
}

/* It holds nothing afterwards, since a bad record ends the program on the spot. */
static bool check_out(const char *out, struct error *err)
{
    struct draft draft = {0};
    bool ok = !out || draft_begin(&draft, out, "saving", err);
    release_out(&draft, out, false);
    return ok;
}

static bool teach(const struct coach_settings *s, struct controller *c, const struct syllabus *syllabus,
                  struct filter *filter, struct error *err)
{
    struct draft draft = {0};
    struct coach_checkpoint checkpoint = {0};
    struct coach coach = {s,
                          filter,
                          c,
                          &syllabus->of[SPLIT_TRAIN],
                          &syllabus->of[SPLIT_VALIDATION],
                          .checkpoint = s->out ? &checkpoint : NULL};
    c->study = syllabus->study;
    controller_standardise(c, coach.training);
    bool ok = coach_open(&coach, err) &&
              (!s->out || (draft_begin(&draft, s->out, "saving", err) &&
                           coach_checkpoint_open(&checkpoint, &coach, err))) &&
              (s->design.method == STOP_PPO ? fit_by_ppo : fit_supervised)(&coach, err);
    if (ok)
        coach_restore_best(&coach, &filter->facts);
    ok = ok && (!s->out || (controller_save(c, draft.folder, err) && draft_commit(&draft, err)));
    coach_checkpoint_close(&checkpoint);
    release_out(&draft, s->out, coach.diverged);
    coach_close(&coach);
    return ok;
}

bool schooling_run(const struct coach_settings *s, struct filter *filter, struct error *err)
{
    struct controller c = {.design = s->design};
    struct backend *be = backend_open(DEVICE_CPU, UNUSABLE_CARD_NOTED, (int)s->jobs, err);
    bool ok = be && check_out(s->out, err) &&
              (s->design.features != FEATURES_ENCODING ||
               (c.encoder = treenn_load(s->encoder, be, s->design.unfrozen, err))) &&
              controller_open(&c, be, s->seed, err);
    struct syllabus syllabus = {.encoder = c.encoder, .keeps_trees = s->design.unfrozen};
    ok = ok && read_episodes(&syllabus, filter, err) && teach(s, &c, &syllabus, filter, err);
    if (ok)
        backend_emit(be, F32, &filter->facts);
    syllabus_free(&syllabus);
    controller_close(&c);
    backend_close(be);
    return ok;
}
