#include "train/step_log.h"

#include <math.h>
#include <poll.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

static void count(struct step_log *h, double positions, double tokens, double supervised_tokens,
                  double seconds)
{
    h->positions += positions;
    h->tokens += tokens;
    h->supervised_tokens += supervised_tokens;
    h->max_supervised_tokens = fmax(h->max_supervised_tokens, supervised_tokens);
    h->seconds += seconds;
}

static double number_in(struct json entry, const char *key)
{
    double value;
    return json_double(json_get(entry, key), &value) ? value : 0;
}

bool step_log_check_file(const char *out, struct error *err)
{
    char *path = xformat("%s/" STEP_LOG_FILE, out);
    struct stat output;
    if (fstat(STDOUT_FILENO, &output) == 0 && file_is_same(path, &output))
        error_set(err, "%s is the run's own journal; redirect the output to another file", path);
    else if (file_exists(path))
        journal_close(journal_open(path, "{}", err));
    free(path);
    return !err->failed;
}

bool step_log_open(struct step_log *h, const struct checkpoint_writer *run, long done, struct filter *filter,
                   struct error *err)
{
    char *path = xformat("%s/" STEP_LOG_FILE, run->out);
    *h = (struct step_log){INFINITY, run->trainable, run->run_id, journal_open(path, "{}", err),
                           .filter = filter};
    free(path);
    for (struct json entry; h->journal && (entry = journal_next(h->journal, err)).doc;) {
        if (number_in(entry, "step") > (double)done || !json_equals(json_get(entry, "run_id"), h->run_id.hex))
            return journal_truncate(h->journal, err);
        count(h, number_in(entry, "positions"), number_in(entry, "tokens"),
              number_in(entry, "supervised_tokens"), number_in(entry, "seconds"));
        double validation_loss;
        if (json_double(json_get(entry, "validation_loss"), &validation_loss))
            h->least_validation_loss = fminf(h->least_validation_loss, (float)validation_loss);
        str_clear(&h->record);
        emit_copy(&h->record, NULL, entry);
        step_log_show(h);
    }
    return !err->failed;
}

bool step_log_add(struct step_log *h, const struct step *step, struct error *err)
{
    struct str *out = &h->record;
    str_clear(out);
    emit_open(out, NULL, '{');
    emit_string(out, "run_id", h->run_id.hex);
    h->trainable->label(h->trainable, out);
    emit_long(out, "step", step->number);
    emit_long(out, "steps", step->steps);
    emit_double(out, "epoch", step->epoch);
    emit_double(out, "loss", step->stats.loss);
    emit_double(out, "validation_loss", step->validation_loss);
    if (!isnan(step->initial_validation_loss))
        emit_double(out, "initial_validation_loss", step->initial_validation_loss);
    emit_double(out, "learning_rate", step->rate);
    emit_double(out, "grad_norm", step->gradient_norm);
    emit_long(out, "positions", step->positions);
    emit_long(out, "tokens", step->stats.tokens);
    emit_long(out, "supervised_tokens", step->stats.supervised_tokens);
    emit_double(out, "seconds", step->seconds);
    emit_long(out, "memory_bytes", (long)backend_peak(h->trainable->parameters->be));
    emit_close(out, '}');
    count(h, step->positions, (double)step->stats.tokens, (double)step->stats.supervised_tokens,
          step->seconds);
    h->least_validation_loss = fminf(h->least_validation_loss, (float)step->validation_loss);
    return journal_append(h->journal, out->data, err);
}

bool step_log_sync(struct step_log *h, struct error *err)
{
    return journal_sync(h->journal, err);
}

void step_log_show(struct step_log *h)
{
    str_putc(&h->record, '\n');
    filter_write_text(h->filter, h->record.data, h->record.length, 1);
    filter_flush();
}

bool step_log_reader_left(void)
{
    struct pollfd output = {.fd = STDOUT_FILENO};
    return poll(&output, 1, 0) == 1 && output.revents & POLLERR;
}

void step_log_emit(const struct step_log *h, struct str *facts)
{
    emit_string(facts, "run_id", h->run_id.hex);
    emit_double(facts, "step_seconds", h->seconds);
    emit_double(facts, "positions_per_hour", 3600 * h->positions / h->seconds);
    emit_double(facts, "tokens_per_second", h->tokens / h->seconds);
    emit_double(facts, "supervised_tokens_per_second", h->supervised_tokens / h->seconds);
    emit_long(facts, "most_supervised_tokens", (long)h->max_supervised_tokens);
}

void step_log_close(struct step_log *h)
{
    journal_close(h->journal);
    str_free(&h->record);
}
