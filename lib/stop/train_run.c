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

bool stop_train_apply_defaults(struct stop_trainer_settings *s, struct error *err)
{
    static const struct {
        long layers, width, batch_size;
    } usual[] = {[STOP_ADVANTAGE] = {3, 256, 1024}, [STOP_PPO] = {2, 64, 128}, [STOP_PROBE] = {0, 128, 1024}};
    struct controller_config *d = &s->design;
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

static bool read_episodes(struct episode_set *dataset, struct filter *filter, struct error *err)
{
    enum split split;
    filter_hash_input(filter);
    for (struct record *record; (record = filter_next(filter));) {
        if (episode_set_admit(dataset, record, &split) && split != SPLIT_TEST)
            episode_set_add(dataset, record, split, err);
        if (err->failed)
            return fail_in(err, "%s:%ld", record->file, record->line_number);
        if (record->bad.failed)
            filter_reject(filter, record);
    }
    for (split = SPLIT_TRAIN; split < SPLIT_TEST; split++) {
        const struct episodes *set = &dataset->of[split];
        if (!set->count)
            return fail(err, "there are no %s episodes; `split` marks the roots", split_name(split));
        note("%s: %d episodes of %ld steps in all", split_name(split), set->count, set->steps);
        emit_long(&filter->facts, split == SPLIT_TRAIN ? "training_episodes" : "validation_episodes",
                  set->count);
    }
    episode_source_emit(&dataset->source, &filter->facts);
    return true;
}

/* Ends a draft of `out`. Its checkpoint has no more use once a controller is there, or if the run diverged,
 * which it would only do again. The draft's lock keeps other runs away from the checkpoint too. */
static void release_out(struct atomic_dir *draft, const char *out, bool diverged)
{
    if (draft->folder && (diverged || file_exists_in(out, CONTROLLER_FILE)))
        stop_checkpoint_remove(out);
    atomic_dir_end(draft);
}

/* It holds nothing afterwards, since a bad record ends the program on the spot. */
static bool check_out(const char *out, struct error *err)
{
    struct atomic_dir draft = {0};
    bool ok = !out || atomic_dir_begin(&draft, out, "saving", err);
    release_out(&draft, out, false);
    return ok;
}

static bool teach(const struct stop_trainer_settings *s, struct controller *c,
                  const struct episode_set *dataset, struct filter *filter, struct error *err)
{
    struct atomic_dir draft = {0};
    struct stop_checkpoint checkpoint = {0};
    struct stop_trainer trainer = {s,
                                   filter,
                                   c,
                                   &dataset->of[SPLIT_TRAIN],
                                   &dataset->of[SPLIT_VALIDATION],
                                   .checkpoint = s->out ? &checkpoint : NULL};
    c->source = dataset->source;
    controller_standardise(c, trainer.training);
    bool ok = stop_trainer_open(&trainer, err) &&
              (!s->out || (atomic_dir_begin(&draft, s->out, "saving", err) &&
                           stop_checkpoint_open(&checkpoint, &trainer, err))) &&
              (s->design.method == STOP_PPO ? fit_by_ppo : fit_supervised)(&trainer, err);
    if (ok)
        stop_trainer_restore_best(&trainer, &filter->facts);
    ok = ok && (!s->out || (controller_save(c, draft.folder, err) && atomic_dir_commit(&draft, err)));
    stop_checkpoint_close(&checkpoint);
    release_out(&draft, s->out, trainer.diverged);
    stop_trainer_close(&trainer);
    return ok;
}

bool stop_train_run(const struct stop_trainer_settings *s, struct filter *filter, struct error *err)
{
    struct controller c = {.design = s->design};
    struct backend *be = backend_open(DEVICE_CPU, GPU_FALLBACK_ALLOWED, (int)s->jobs, err);
    bool ok = be && check_out(s->out, err) &&
              (s->design.features != FEATURES_ENCODING ||
               (c.encoder = treenn_load(s->encoder, be, s->design.unfrozen, err))) &&
              controller_open(&c, be, s->seed, err);
    struct episode_set dataset = {.encoder = c.encoder, .keeps_trees = s->design.unfrozen};
    ok = ok && read_episodes(&dataset, filter, err) && teach(s, &c, &dataset, filter, err);
    if (ok)
        backend_emit(be, F32, &filter->facts);
    episode_set_free(&dataset);
    controller_close(&c);
    backend_close(be);
    return ok;
}
