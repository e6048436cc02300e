#include "train/dataset.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/memory.h"

/* In the spool, an example is this, its answers, the prompt's ids and the answers' ids. */
struct heading {
    int bytes_after, prompt_length, answer_count;
};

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
    struct max_lengths *most = &data->most;
    for (int i = 0; !most->prompt && i < tokens->prompt.count; i++)
        token_ids_add(&data->shared_prefix, tokens->prompt.ids[i]);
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

void dataset_add(struct dataset *data, enum split split, struct token_record *tokens)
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
    struct spool *spool = data->spools[split];
    RESERVE(data->offsets[split], data->capacity[split], data->count[split] + 1);
    data->offsets[split][data->count[split]++] = spool_size(spool);
    spool_write(spool, &heading, sizeof heading);
    spool_write(spool, answers, tokens->answer_count * sizeof *answers);
    spool_write(spool, tokens->prompt.ids, tokens->prompt.count * sizeof(int));
    spool_write(spool, tokens->answer_ids.ids, tokens->answer_ids.count * sizeof(int));
}

/* A window may begin anywhere in its own stretch of the text, so it may reach to the end of the next. */
void dataset_add_text(struct dataset *data, enum split split, const struct str *tokens)
{
    int window = data->window;
    spool_write(data->spools[split], tokens->data, tokens->length);
    data->count[split] = (int)MIN(MAX(0, spool_size(data->spools[split]) / window - 1), INT_MAX);
    data->most = (struct max_lengths){1, window + 1, 1, window, window};
}

bool dataset_read(struct dataset *data, struct filter *filter, const char *folder, take_example *take,
                  void *context, struct error *err)
{
    if (!folder_create(folder, err) || !(data->spools[SPLIT_TRAIN] = spool_create(folder, err)) ||
        !(data->spools[SPLIT_VALIDATION] = spool_create(folder, err)))
        return false;
    filter_hash_input(filter);
    struct spool *train = data->spools[SPLIT_TRAIN], *validation = data->spools[SPLIT_VALIDATION];
    for (struct record *record;
         spool_check(train, err) && spool_check(validation, err) && (record = filter_next(filter));) {
        enum split split;
        if (record_split(record, &split) &&
            (data->records[split] < INT_MAX / 2 ||
             fail(&record->bad, "a split may have at most %d records", INT_MAX / 2)) &&
            (split == SPLIT_TEST || take(data, split, record, context)))
            data->records[split]++;
        else
            filter_reject(filter, record);
    }
    if (!spool_flush(train, err) || !spool_flush(validation, err))
        return false;
    data->sha256 = filter_input_sum(filter);
    if (!data->records[SPLIT_TRAIN])
        return fail(err, "nothing to train on: the input has no records of the train split");
    return data->count[SPLIT_TRAIN] ||
           fail(err, "too little to train on: it takes %d characters", 2 * data->window);
}

/* Its first token is the prompt, and all the rest one answer. */
static bool read_window(struct dataset *data, enum split split, long offset, struct example *example,
                        struct error *err)
{
    int length = data->window + 1;
    int *ids = (int *)RESERVE(data->bytes.data, data->bytes.capacity, length * sizeof(int));
    if (!spool_read(data->spools[split], offset, ids, length, err))
        return false;
    for (int i = length - 1; i >= 0; i--)
        ids[i] = (unsigned char)data->bytes.data[i];
    data->whole_window = (struct example_answer){data->window, 1};
    *example = (struct example){ids, 1, 1, &data->whole_window, ids + 1};
    return true;
}

bool dataset_example(struct dataset *data, enum split split, int index, uint64_t seed,
                     struct example *example, struct error *err)
{
    if (data->window)
        return read_window(data, split,
                           (long)index * data->window + (long)(hash_mix(seed, index) % data->window), example,
                           err);
    struct heading heading;
    long offset = data->offsets[split][index];
    if (!spool_read(data->spools[split], offset, &heading, sizeof heading, err))
        return false;
    char *bytes = RESERVE(data->bytes.data, data->bytes.capacity, heading.bytes_after);
    if (!spool_read(data->spools[split], offset + (long)sizeof heading, bytes, heading.bytes_after, err))
        return false;
    const struct example_answer *answers = (const struct example_answer *)bytes;
    const int *ids = (const int *)(answers + heading.answer_count);
    *example = (struct example){ids, heading.prompt_length, heading.answer_count, answers,
                                ids + heading.prompt_length};
    return true;
}

void dataset_emit(const struct dataset *data, struct str *facts)
{
    int examples = data->count[SPLIT_TRAIN];
    emit_long(facts, "train_records", data->records[SPLIT_TRAIN]);
    emit_long(facts, "validation_records", data->records[SPLIT_VALIDATION]);
    emit_long(facts, "unread_test_records", data->records[SPLIT_TEST]);
    emit_string(facts, "prompt_id", fingerprint_of(data->template).hex);
    if (data->window)
        return emit_long(facts, "train_windows", examples);
    emit_double(facts, "candidates_per_position", data->answers / examples);
    emit_double(facts, "teacher_top1_probability", data->top_probability / examples);
    emit_double(facts, "teacher_entropy", data->entropy / examples);
    emit_long(facts, "longest_candidate_tokens", data->most.answer_length);
    emit_long(facts, "longest_path_tokens", data->most.path);
}

void dataset_free(struct dataset *data)
{
    for (enum split split = 0; split < SPLIT_TEST; split++) {
        spool_close(data->spools[split]);
        free(data->offsets[split]);
    }
    free(data->shared_prefix.ids);
    free(data->template);
    str_free(&data->bytes);
}
