#include "train/dataset.h"

#include <limits.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

/* In the spool, an example is this, its answers, the prompt's ids and the answers' ids. */
struct heading {
    int bytes_after, prompt_length, answer_count;
};

/* The first record sets the template and the objective, and the others must agree. */
static bool belongs(struct dataset *data, const struct token_record *tokens, const struct model *model,
                    struct error *bad)
{
    if (token_record_longest_path(tokens) > model->config.max_path)
        return fail(bad, "%d tokens are over the model's limit of %d", token_record_longest_path(tokens),
                    model->config.max_path);
    if (!data->template) {
        data->template = xstrdup(tokens->template.data);
        data->records_decide = data->objective < 0;
        if (data->records_decide)
            data->objective = tokens->objective;
        for (int i = 0; i < tokens->prompt.count; i++)
            token_ids_add(&data->shared_prefix, tokens->prompt.ids[i]);
    }
    if (strcmp(data->template, tokens->template.data) != 0)
        return fail(bad, "its template is not that of the records before it; a run takes one");
    return !data->records_decide || (int)tokens->objective == data->objective ||
           fail(bad, "its objective is not that of the records before it; --objective picks one for all");
}

static void weigh_answers(const struct dataset *data, const struct token_record *tokens,
                          struct example_answer *answers)
{
    double odds[MAX_ANSWERS], total = 0, best = (double)tokens->answers[0].score_cp;
    for (int i = 0; i < tokens->answer_count; i++)
        total += odds[i] = exp(((double)tokens->answers[i].score_cp - best) / data->teacher_temperature);
    for (int i = 0; i < tokens->answer_count; i++)
        answers[i] = (struct example_answer){tokens->answers[i].length, (float)(odds[i] / total)};
}

static void measure(struct dataset *data, const struct token_record *tokens)
{
    struct extent *most = &data->most;
    most->prompt = MAX(most->prompt, tokens->prompt.count);
    most->path = MAX(most->path, token_record_longest_path(tokens));
    most->answers = MAX(most->answers, tokens->answer_count);
    most->answer_length = MAX(most->answer_length, token_record_longest_path(tokens) - tokens->prompt.count);
    most->answer_tokens = MAX(most->answer_tokens, tokens->answer_ids.count);
    int same = 0, limit = MIN(data->shared_prefix.count, tokens->prompt.count);
    while (same < limit && data->shared_prefix.ids[same] == tokens->prompt.ids[same])
        same++;
    data->shared_prefix.count = same;
}

static void add(struct dataset *data, enum split split, struct token_record *tokens)
{
    if (data->objective == OBJECTIVE_HARD)
        tokens->answer_count = 1, tokens->answer_ids.count = tokens->answers[0].length;
    struct example_answer answers[MAX_ANSWERS];
    weigh_answers(data, tokens, answers);
    measure(data, tokens);
    for (int i = 0; split == SPLIT_TRAIN && i < tokens->answer_count; i++) {
        data->answers++;
        data->top_probability += i == 0 ? answers[i].teacher : 0;
        data->entropy -= answers[i].teacher > 0 ? answers[i].teacher * logf(answers[i].teacher) : 0;
    }

    size_t ids = tokens->prompt.count + tokens->answer_ids.count;
    struct heading heading = {(int)(tokens->answer_count * sizeof *answers + ids * sizeof(int)),
                              tokens->prompt.count, tokens->answer_count};
    fwrite(&heading, sizeof heading, 1, data->spool);
    fwrite(answers, sizeof *answers, tokens->answer_count, data->spool);
    fwrite(tokens->prompt.ids, sizeof(int), tokens->prompt.count, data->spool);
    fwrite(tokens->answer_ids.ids, sizeof(int), tokens->answer_ids.count, data->spool);
    RESERVE(data->offsets[split], data->capacity[split], data->count[split] + 1);
    data->offsets[split][data->count[split]] = data->size;
    data->size += (long)sizeof heading + heading.bytes_after;
}

static bool take(struct dataset *data, struct record *record, struct token_record *tokens,
                 const struct model *model)
{
    enum split split;
    if (!record_split(record, &split))
        return false;
    if (data->count[split] == INT_MAX / 2)
        return fail(&record->bad, "a split may have at most %d records", INT_MAX / 2);
    if (split != SPLIT_TEST) {
        struct json tokenizer = record_get(record, "tokenizer"); /* first, as it explains ids out of range */
        if (json_present(tokenizer) && !json_equals(tokenizer, tokenizer_hash(model->tokenizer)))
            return fail(&record->bad,
                        "made with another tokenizer than %s has; run tokenize-pack with this model",
                        model->source.name);
        if (!token_record_read(tokens, record, model->config.vocabulary) ||
            !belongs(data, tokens, model, &record->bad))
            return false;
        add(data, split, tokens);
    }
    data->count[split]++;
    return true;
}

bool dataset_read(struct dataset *data, struct filter *filter, const struct model *model, const char *folder,
                  struct error *err)
{
    if (!(data->spool = file_spool(folder, err)))
        return false;
    struct token_record tokens = {0};
    filter_hash_input(filter);
    for (struct record *record; !ferror(data->spool) && (record = filter_next(filter));)
        if (!take(data, record, &tokens, model))
            filter_reject(filter, record);
    bool ok = (!ferror(data->spool) && fflush(data->spool) == 0) || fail(err, "spooling to %s: %m", folder);
    token_record_free(&tokens);
    data->sha256 = filter_input_sum(filter);
    return ok && (data->count[SPLIT_TRAIN] ||
                  fail(err, "nothing to train on: the input has no records of the train split"));
}

bool dataset_example(struct dataset *data, enum split split, int index, struct example *example,
                     struct error *err)
{
    struct heading heading;
    long offset = data->offsets[split][index];
    if (pread(fileno(data->spool), &heading, sizeof heading, offset) != sizeof heading)
        return fail(err, "reading the spooled records: %m");
    char *bytes = RESERVE(data->bytes.data, data->bytes.capacity, heading.bytes_after);
    if (pread(fileno(data->spool), bytes, heading.bytes_after, offset + (long)sizeof heading) !=
        heading.bytes_after)
        return fail(err, "reading the spooled records: %m");
    const struct example_answer *answers = (const struct example_answer *)bytes;
    const int *ids = (const int *)(answers + heading.answer_count);
    *example = (struct example){ids, heading.prompt_length, heading.answer_count, answers,
                                ids + heading.prompt_length};
    return true;
}

void dataset_emit(const struct dataset *data, struct str *facts)
{
    int examples = data->count[SPLIT_TRAIN];
    emit_long(facts, "train_records", examples);
    emit_long(facts, "validation_records", data->count[SPLIT_VALIDATION]);
    emit_long(facts, "unread_test_records", data->count[SPLIT_TEST]);
    emit_string(facts, "prompt_id", fingerprint_of(data->template).hex);
    emit_double(facts, "candidates_per_position", data->answers / examples);
    emit_double(facts, "teacher_top1_probability", data->top_probability / examples);
    emit_double(facts, "teacher_entropy", data->entropy / examples);
    emit_long(facts, "longest_candidate_tokens", data->most.answer_length);
    emit_long(facts, "longest_path_tokens", data->most.path);
}

void dataset_free(struct dataset *data)
{
    if (data->spool)
        fclose(data->spool);
    free(data->offsets[SPLIT_TRAIN]);
    free(data->offsets[SPLIT_VALIDATION]);
    free(data->shared_prefix.ids);
    free(data->template);
    str_free(&data->bytes);
}
