#include "stop/stop_checkpoint.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/version_check.h"
#include "stop/controller_file.h"

#define VERSION_KEY "stop_checkpoint_version"
#define JOURNAL_PATH "%s/journal.jsonl"

static char *checkpoint_folder(const char *out)
{
    char *name = path_without_end_slash(out);
    char *folder = path_hidden_sibling(name, "checkpoint");
    free(name);
    return folder;
}

/* Writes every setting that affects the trained controller. A run resumes only if these match. */
static void emit_settings(const struct stop_trainer *trainer, struct str *out)
{
    const struct stop_trainer_settings *s = trainer->settings;
    const struct treenn *encoder = trainer->controller->encoder;
    emit_open(out, NULL, '{');
    emit_long(out, VERSION_KEY, STOP_CHECKPOINT_VERSION);
    emit_string(out, "input_sha256", filter_input_sum(trainer->filter).hex);
    emit_string(out, "encoder", encoder ? treenn_id(encoder).hex : NULL);
    controller_config_emit(s->config, out);
    emit_long(out, "rounds", total_rounds(s));
    emit_long(out, "batch_size", s->batch_size);
    emit_long(out, "seed", s->seed);
    emit_double(out, "learning_rate", s->learning_rate);
    if (s->config.method == STOP_ADVANTAGE)
        emit_double(out, "sign_weight", s->sign_weight);
    if (s->config.method == STOP_PPO) {
        emit_long(out, "environments", s->ppo.environments);
        emit_long(out, "rollout_steps", s->ppo.rollout_steps);
        emit_long(out, "passes", s->ppo.passes);
        emit_double(out, "gamma", s->ppo.gamma);
        emit_double(out, "gae_lambda", s->ppo.lambda);
        emit_double(out, "clip", s->ppo.clip);
        emit_double(out, "entropy_weight", s->ppo.entropy_weight);
        emit_double(out, "value_weight", s->ppo.value_weight);
        emit_bool(out, "relative", s->ppo.relative);
        emit_bool(out, "bandit", s->ppo.bandit);
    }
    emit_close(out, '}');
}

/* A missing version is reported by journal_open, like any other setting that differs. */
static bool check_version(const char *path, struct error *err)
{
    struct json_doc doc = {0};
    long version;
    bool ok = !json_long(json_get(journal_peek_settings(path, &doc), VERSION_KEY), &version) ||
              version_check(VERSION_KEY, version, STOP_CHECKPOINT_VERSION, err) || fail_in(err, "%s:1", path);
    json_free(&doc);
    return ok;
}

static bool open_journal(struct stop_checkpoint *c, struct error *err)
{
    char *path = xformat(JOURNAL_PATH, c->folder);
    c->journal = check_version(path, err) ? journal_open(path, c->settings.data, err) : NULL;
    free(path);
    return c->journal;
}

/* ---- The tensors ---- */

enum { TENSORS_PER_NETWORK = 4, MAX_CHECKPOINT_TENSORS = 2 * TENSORS_PER_NETWORK };

/* Lists the tensors to save and returns their number. Each is one flat vector over all of a network's
 * parameters. */
static int list_tensors(const struct stop_trainer *trainer,
                        struct named_mat list[static MAX_CHECKPOINT_TENSORS])
{
    static const char *const names[MAX_CHECKPOINT_TENSORS] = {
        "controller.weights", "controller.best", "controller.adam_m", "controller.adam_v",
        "encoder.weights",    "encoder.best",    "encoder.adam_m",    "encoder.adam_v",
    };
    int count = 0;
    for (const struct trained_network *p = trainer->networks; p < trainer->networks + trainer->network_count;
         p++) {
        const struct mat *mats[TENSORS_PER_NETWORK] = {&p->optimizer.parameters->value, &p->best,
                                                       &p->optimizer.m, &p->optimizer.v};
        for (int i = 0; i < TENSORS_PER_NETWORK; i++, count++)
            list[count] = (struct named_mat){names[count], *mats[i], .vector = true};
    }
    return count;
}

static char *tensors_path(const struct stop_checkpoint *c, const struct stop_trainer *trainer)
{
    return xformat("%s/%s.safetensors", c->folder, trainer->rounds_done % 2 ? "odd" : "even");
}

static bool save_tensors(const struct stop_checkpoint *c, const struct stop_trainer *trainer,
                         struct error *err)
{
    struct named_mat list[MAX_CHECKPOINT_TENSORS];
    int count = list_tensors(trainer, list);
    char *path = tensors_path(c, trainer);
    bool ok = tensors_save(path, stop_trainer_backend(trainer), list, count, err);
    free(path);
    return ok;
}

static bool load_tensors(const struct stop_checkpoint *c, struct stop_trainer *trainer, struct error *err)
{
    struct named_mat list[MAX_CHECKPOINT_TENSORS];
    struct tensors file = {0};
    char *path = tensors_path(c, trainer);
    bool ok = tensors_add_file(&file, path, err);
    for (int i = 0, count = list_tensors(trainer, list); ok && i < count; i++)
        ok = tensors_load(&file, list[i].name, stop_trainer_backend(trainer), list[i].mat, err);
    for (int i = 0; i < trainer->network_count; i++)
        parameters_sync(trainer->networks[i].optimizer.parameters);
    tensors_close(&file);
    free(path);
    return ok;
}

/* ---- A round's line of the journal ---- */

static long environment_count(const struct stop_trainer_settings *s)
{
    return s->config.method == STOP_PPO ? s->ppo.environments : 0;
}

/* The score and the generator are strings, since a JSON number would not keep all their bits. */
static void emit_entry(const struct stop_trainer *trainer, const char *record, struct str *out)
{
    char score[32], generator[32];
    snprintf(score, sizeof score, "%a", trainer->best_score);
    snprintf(generator, sizeof generator, "%" PRIx64, trainer->rng.state);
    emit_open(out, NULL, '{');
    emit_raw(out, "record", record);
    emit_long(out, "updates", trainer->updates);
    emit_string(out, "best_score", score);
    emit_string(out, "rng", generator);
    emit_string(out, "kernels", stop_trainer_backend(trainer)->kernels);
    emit_open(out, "environments", '[');
    for (int i = 0; i < environment_count(trainer->settings); i++) {
        emit_open(out, NULL, '[');
        emit_long(out, NULL, trainer->environments[i].episode - trainer->training->list);
        emit_long(out, NULL, trainer->environments[i].step);
        emit_close(out, ']');
    }
    emit_close(out, ']');
    emit_close(out, '}');
}

static bool read_environments(struct stop_trainer *trainer, struct json list)
{
    struct json pair = json_first(list);
    for (int i = 0; i < environment_count(trainer->settings); i++, pair = json_next(pair)) {
        long episode, step;
        if (!json_long(json_first(pair), &episode) || !json_long(json_next(json_first(pair)), &step) ||
            episode < 0 || episode >= trainer->training->count || step < 0 ||
            step >= trainer->training->list[episode].length)
            return false;
        trainer->environments[i] = (struct environment){&trainer->training->list[episode], (int)step};
    }
    return true;
}

/* Restores the trainer's counters from a journal line. Returns false if the line is damaged, or is not for
 * the trainer's next round. */
static bool read_entry(struct stop_trainer *trainer, struct json entry)
{
    struct json record = json_get(entry, "record");
    char score[32], generator[32];
    long round;
    if (!json_long(json_get(record, "round"), &round) || round != trainer->rounds_done + 1 ||
        !json_long(json_get(record, "best_round"), &trainer->best_round) ||
        !json_long(json_get(entry, "updates"), &trainer->updates) ||
        !json_chars(json_get(entry, "best_score"), score, sizeof score) ||
        !json_chars(json_get(entry, "rng"), generator, sizeof generator))
        return false;
    trainer->rounds_done = round;
    trainer->best_score = strtod(score, NULL);
    trainer->rng.state = strtoull(generator, NULL, 16);
    return read_environments(trainer, json_get(entry, "environments"));
}

/* ---- The checkpoint ---- */

static bool resume(struct stop_checkpoint *c, struct stop_trainer *trainer, struct error *err)
{
    struct str record = {0};
    bool same_kernels = true;
    for (struct json entry; !err->failed && (entry = journal_next(c->journal, err)).doc;) {
        if (!read_entry(trainer, entry)) {
            error_set(err, JOURNAL_PATH ":%ld: a field is missing or damaged", c->folder,
                      journal_line_number(c->journal));
            break;
        }
        same_kernels = json_equals(json_get(entry, "kernels"), stop_trainer_backend(trainer)->kernels);
        str_clear(&record);
        emit_copy(&record, NULL, json_get(entry, "record"));
        stop_trainer_write_record(trainer, &record);
    }
    str_free(&record);
    if (err->failed || !trainer->rounds_done || !load_tensors(c, trainer, err))
        return !err->failed;
    note("resuming from %s, after round %ld of %ld", c->folder, trainer->rounds_done,
         total_rounds(trainer->settings));
    if (!same_kernels)
        note("the checkpoint was computed with other kernels: results will differ by rounding");
    return true;
}

bool stop_checkpoint_open(struct stop_checkpoint *c, struct stop_trainer *trainer, struct error *err)
{
    c->folder = checkpoint_folder(trainer->settings->out);
    emit_settings(trainer, &c->settings);
    if (!file_exists_in(c->folder, "journal.jsonl") || (open_journal(c, err) && resume(c, trainer, err)))
        return true;
    error_append(err, ". To start again, remove %s or give another --out", c->folder);
    return false;
}

void stop_checkpoint_close(struct stop_checkpoint *c)
{
    journal_close(c->journal);
    str_free(&c->settings);
    free(c->folder);
}

bool stop_checkpoint_save(struct stop_checkpoint *c, const struct stop_trainer *trainer, const char *record,
                          struct error *err)
{
    struct str entry = {0};
    emit_entry(trainer, record, &entry);
    bool ok = folder_create(c->folder, err) && save_tensors(c, trainer, err) &&
              (c->journal || open_journal(c, err)) && journal_append(c->journal, entry.data, err) &&
              journal_sync(c->journal, err);
    str_free(&entry);
    return ok;
}

/* Removes the journal first, so that a kill cannot leave a journal without its tensors. */
void stop_checkpoint_remove(const char *out)
{
    char *folder = checkpoint_folder(out), *journal = xformat(JOURNAL_PATH, folder);
    unlink(journal);
    folder_remove(folder, &(struct error){0});
    free(journal);
    free(folder);
}
