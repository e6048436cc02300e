#include "train/checkpoint.h"

#include <dirent.h>
#include <string.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/journal.h"
#include "base/memory.h"
#include "base/options.h"
#include "model/belonging.h"
#include "train/lineage.h"

static bool parse_state(struct checkpoint *c, struct json root, struct error *err)
{
    long version, micro_batch;
    char precision[8];
    if (!json_long(json_get(root, "checkpoint_version"), &version))
        return fail(err, "checkpoint_version is missing");
    if (version != CHECKPOINT_VERSION)
        return fail(err, "a checkpoint of version %ld needs a newer chesspipe", version);
    if (!json_long(json_get(root, "step"), &c->step) || !json_long(json_get(root, "steps"), &c->steps) ||
        c->step < 1 || c->step > c->steps ||
        !json_chars(json_get(root, "run_id"), c->run_id.hex, sizeof c->run_id.hex) ||
        !json_long(json_get(root, "micro_batch"), &micro_batch) || micro_batch < 1 || micro_batch > 1 << 20 ||
        !json_chars(json_get(root, "precision"), precision, sizeof precision) ||
        choice_index(PRECISION_WORDS, precision) < 0 ||
        !json_chars(json_get(root, "kernels"), c->kernels, sizeof c->kernels) ||
        json_type(json_get(root, "settings")) != JSON_OBJECT)
        return fail(err, "a field is missing or damaged");
    c->plan =
        (struct plan){choice_index(PRECISION_WORDS, precision), (int)micro_batch,
                      json_is_true(json_get(root, "recompute")), json_is_true(json_get(root, "one_order"))};
    return true;
}

/* A checkpoint that lacks one of these settings was made with this value. */
static const char SETTING_DEFAULTS[] = "{\"optimizer\":\"adamw\",\"mass_weight\":0}";

/* Takes `folder`, and puts it in `latest` if it is no earlier than what is there. */
static bool consider(struct checkpoint *latest, char *folder, const char *settings, struct error *err)
{
    static const char *const files[] = {"state.json", "adam_m.safetensors", "adam_v.safetensors", NULL};
    struct checkpoint c = {.folder = folder};
    struct json_doc doc = {0};
    char *path = xformat("%s/state.json", folder);
    bool ok = files_vet(folder, files, err) && json_load(&doc, path, err) &&
              (parse_state(&c, json_root(&doc), err) || fail_in(err, "%s", path));
    if (!ok && folder_exists(folder))
        error_prefix(err, "cannot resume (move %s away to go on from an earlier checkpoint)", folder);
    ok = ok && (settings_agree(json_get(json_root(&doc), "settings"), settings, SETTING_DEFAULTS, err) ||
                fail_in(err, "%s: cannot resume (a new run needs its own --out)", folder));
    bool later = ok && c.step >= latest->step;
    free(later ? latest->folder : folder);
    if (later)
        *latest = c;
    free(path);
    json_free(&doc);
    return ok;
}

static int is_numbered(const struct dirent *entry)
{
    const char *name = entry->d_name;
    return !strncmp(name, "step-", 5) && name[5] && !name[5 + strspn(name + 5, "0123456789")];
}

/* The numbered checkpoint with so many after it, for the caller to free; or NULL. */
static char *numbered_from_last(const char *out, long after)
{
    char *parent = xformat("%s/checkpoints", out), *folder = NULL;
    struct dirent **entries = NULL;
    int count = scandir(parent, &entries, is_numbered, versionsort);
    if (after < count)
        folder = xformat("%s/%s", parent, entries[count - 1 - after]->d_name);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    free(parent);
    return folder;
}

bool checkpoint_find(struct checkpoint *found, const char *out, const char *other, const char *settings,
                     struct error *err)
{
    *found = (struct checkpoint){0};
    char *folders[] = {numbered_from_last(out, 0), xformat("%s/resume", out), xformat("%s/final", out)};
    for (int i = 0; i < LENGTH(folders); i++)
        if (!err->failed && folders[i] && folder_exists(folders[i]))
            consider(found, folders[i], settings, err);
        else
            free(folders[i]);
    if (err->failed || !other ||
        (found->folder && !folder_exists(other))) /* --keep may have removed it since */
        return !err->failed;
    return consider(found, xstrdup(other), settings, err);
}

bool checkpoint_precision(const struct checkpoint *start, const struct backend *be, int *asked,
                          struct error *err)
{
    if (!start->folder)
        return true;
    if (*asked >= 0 && *asked != (int)start->plan.precision && !be->lacks_bf16)
        return fail(err, "%s: cannot resume: it was made with the other --precision", start->folder);
    *asked = start->plan.precision;
    return true;
}

bool checkpoint_restore(const struct checkpoint *from, struct learner *learner,
                        const struct optimizer *optimizer, struct error *err)
{
    const struct parameters *set = learner->parameters;
    if (!file_vet(from->folder, "state.json", learner->weights_file, err) ||
        !parameters_load(set, set->value, from->folder, learner->weights_file, err))
        return false;
    parameters_publish(set);
    return from->step == from->steps || optimizer_load(optimizer, from->folder, err);
}

bool checkpoint_has_final(const struct saver *saver)
{
    char *final = xformat("%s/final", saver->out);
    bool exists = folder_exists(final);
    free(final);
    return exists;
}

bool checkpoint_check_space(const struct saver *saver, long numbered_to_come, struct error *err)
{
    /* Beside the numbered ones: the resume point, the one being written, and final. */
    long numbered = saver->keep ? MIN(saver->keep, numbered_to_come) : numbered_to_come;
    double weights = (double)saver->learner->parameters->size * sizeof(float);
    double needed = weights * (3 * ((double)numbered + 2) + 1);
    struct statvfs disk;
    if (statvfs(saver->out, &disk) != 0)
        return fail(err, "%s: %m", saver->out);
    double free_bytes = (double)disk.f_bavail * (double)disk.f_frsize;
    return needed <= free_bytes ||
           fail(err, "%s: %ld checkpoints need %.0f MiB, and the disk has %.0f; see --save-every and --keep",
                saver->out, numbered, needed / (1 << 20), free_bytes / (1 << 20));
}

static bool write_state(const struct saver *saver, const char *folder, long step, struct error *err)
{
    const struct plan *plan = &saver->learner->plan;
    struct str state = {0};
    emit_open(&state, NULL, '{');
    emit_long(&state, "checkpoint_version", CHECKPOINT_VERSION);
    emit_long(&state, "step", step);
    emit_long(&state, "steps", saver->steps);
    emit_string(&state, "run_id", saver->run_id.hex);
    emit_choice(&state, "precision", PRECISION_WORDS, plan->precision);
    emit_long(&state, "micro_batch", plan->micro_batch);
    emit_bool(&state, "recompute", plan->recompute);
    emit_bool(&state, "one_order", plan->one_order);
    emit_string(&state, "kernels", saver->learner->parameters->be->kernels);
    emit_raw(&state, "settings", saver->settings);
    if (saver->earlier_runs)
        emit_raw(&state, EARLIER_RUNS, saver->earlier_runs);
    str_puts(&state, "}\n");
    char *path = xformat("%s/state.json", folder);
    bool ok = file_write(path, state.data, state.length, err);
    free(path);
    str_free(&state);
    return ok;
}

/* Takes `folder`, which steps aside first so that no part of it is ever left under its name. */
static bool discard(char *folder, const char *aside, struct error *err)
{
    bool ok = !folder_exists(folder) || rename(folder, aside) == 0 || fail(err, "%s: %m", folder);
    free(folder);
    return ok && folder_remove(aside, err);
}

bool checkpoint_save(const struct saver *saver, enum save_kind kind, long step, struct error *err)
{
    static const char *const names[] = {
        [SAVE_RESUME] = "resume", [SAVE_FINAL] = "final", [SAVE_BEST] = "best"};
    const char *out = saver->out;
    char *temporary = xformat("%s/.saving", out), *parent = xformat("%s/checkpoints", out);
    char *folder =
        kind == SAVE_NUMBERED ? xformat("%s/step-%06ld", parent, step) : xformat("%s/%s", out, names[kind]);
    bool ok = folder_remove(temporary, err) && folder_create(temporary, err) && folder_create(parent, err) &&
              saver->learner->save(saver->learner, temporary, err) &&
              (kind == SAVE_FINAL || kind == SAVE_BEST || optimizer_save(saver->optimizer, temporary, err)) &&
              write_state(saver, temporary, step, err) && folder_commit(temporary, folder, err);
    if (!ok)
        folder_remove(temporary, &(struct error){0});
    if (ok && (kind == SAVE_NUMBERED || kind == SAVE_FINAL))
        ok = discard(xformat("%s/resume", out), temporary, err);
    for (char *old; ok && saver->keep && (old = numbered_from_last(out, saver->keep));)
        ok = discard(old, temporary, err);
    free(temporary);
    free(parent);
    free(folder);
    return ok;
}
