#include "stream/record.h"

#include <string.h>

#include "base/memory.h"
#include "base/options.h"

#define SCORE_FIELDS "judge_id", "best_score_cp", "move_score_cp", "regret_cp"
#define TOKEN_FIELDS "token_version", "objective", "prompt_ids", "answers", "template", "tokenizer"
#define SUPPLIED_FIELDS /* those that users' own files bring */ \
    "fen|position_id|example_id|game_id|puzzle_id|split|teacher_moves|target_move|solution|played|opening_id|moves_uci"

/* Each row is a field, then those that go stale when it is replaced, or is stale by an earlier row. */
static const char *const derived[][20] = {
    {"teacher_moves", "teacher_id", "teacher_depth", "target_move", SCORE_FIELDS, TOKEN_FIELDS},
    {"move", "raw_output", "prompt", "prompt_id", "scores", "prompt_tokens", "output_tokens",
     "reasoning_tokens", "selection", "checkpoint_run_id", "checkpoint_step", "mode_id", "expansions",
     "finish_reason", SCORE_FIELDS},
    {"reasoning_tokens", "cost"},
    {"halt_rewards", "cost_model", "filters", "budget", "step_costs", "advantages", "oracle_stop",
     "oracle_value", "halt_reward_range", "optimal_vs_second_best_gap", "return_variance", "softmax_entropy",
     "regret_of_always_halt", "reward_curvature"},
    {"advantages", "rules_id", "stops"},
    {"mode_id", "mode", "max_attempts", "temperature", "prompted", "puzzle_judge_id", "judge_engine",
     "right_moves", "correct", "replies"},
};

void record_forget_added(struct record *record)
{
    str_clear(&record->added);
    emit_open(&record->added, NULL, '{');
    record->unwritten = record->added.length;
}

bool record_parse(struct record *record)
{
    record->bad.failed = false;
    record_forget_added(record);
    record->left_out = record->stuck = false;
    struct error cause = {0};
    if (json_parse(&record->doc, record->line.data, record->line.length, &cause))
        return json_type(json_root(&record->doc)) == JSON_OBJECT || fail(&record->bad, "not a JSON object");
    if (strstr(record->line.data, "}\r"))
        return fail(&record->bad,
                    "not valid JSON: a line ends with a lone CR; save the file with LF or CRLF");
    return fail(&record->bad, "%s; each line must be one object, as `jq -c` writes them", cause.message);
}

void record_free(struct record *record)
{
    str_free(&record->line);
    str_free(&record->added);
    json_free(&record->doc);
    json_free(&record->added_doc);
}

struct json record_get(const struct record *record, const char *field)
{
    return json_get(json_root(&record->doc), field);
}

struct name {
    char text[64];
};

static struct name name_of(struct json key) /* one that is ours, and so short */
{
    struct name name = {0};
    json_chars(key, name.text, sizeof name.text);
    return name;
}

void note_miscased_fields(const char *line, const char *file, long line_number)
{
    struct json_doc doc = {0};
    struct json root =
        json_parse(&doc, line, strlen(line), &(struct error){0}) ? json_root(&doc) : (struct json){0};
    unsigned seen = 0; /* a bit for each field, since looking one up walks all the keys */
    for (struct json key = json_first(root); key.doc; key = json_next(key)) {
        struct name name = name_of(key);
        int index = choice_index(SUPPLIED_FIELDS, name.text), length;
        if (index < 0 || seen & 1U << index)
            continue;
        seen |= 1U << index;
        const char *field = choice_word(SUPPLIED_FIELDS, index, &length);
        char *right = xformat("%.*s", length, field);
        if (!json_get(root, right).doc)
            note("%s:%ld: the field '%s' is not read; did you mean '%s'?", file, line_number, name.text,
                 right);
        free(right);
    }
    json_free(&doc);
}

static bool replaces_any(const struct record *record, struct json added)
{
    for (struct json own = json_first(added); own.doc; own = json_next(own))
        if (record_get(record, name_of(own).text).doc)
            return true;
    return false;
}

static bool follows_any(const char *field, const bool *replaced)
{
    for (int row = 0; row < LENGTH(derived); row++)
        for (int i = 1; replaced[row] && derived[row][i]; i++)
            if (!strcmp(field, derived[row][i]))
                return true;
    return false;
}

static bool is_stale(struct json key, struct json added, const bool *replaced)
{
    for (struct json own = json_first(added); own.doc; own = json_next(own))
        if (json_equals(key, name_of(own).text))
            return true;
    struct name name;
    return json_chars(key, name.text, sizeof name.text) && follows_any(name.text, replaced);
}

void record_render(struct record *record, struct str *out)
{
    struct error err = {0};
    emit_close(&record->added, '}');
    if (!json_parse(&record->added_doc, record->added.data, record->added.length, &err))
        die("internal error: added fields are %s", err.message);
    struct json added = json_root(&record->added_doc);
    bool replaces = replaces_any(record, added), replaced[LENGTH(derived)] = {0};
    for (int row = 0; replaces && row < LENGTH(derived); row++)
        replaced[row] = record_get(record, derived[row][0]).doc &&
                        (json_get(added, derived[row][0]).doc || follows_any(derived[row][0], replaced));

    str_putc(out, '{');
    size_t empty = out->length;
    for (struct json key = json_first(json_root(&record->doc)); key.doc; key = json_next(key)) {
        if (replaces && is_stale(key, added, replaced))
            continue;
        int length;
        const char *begin = json_source(key, &length), *value = json_source(json_value_of(key), &length);
        if (out->length > empty)
            str_putc(out, ',');
        str_append(out, begin, value + length - begin);
    }
    size_t begin = record->unwritten + (record->added.data[record->unwritten] == ',');
    if (out->length > empty && record->added.data[begin] != '}')
        str_putc(out, ',');
    str_append(out, record->added.data + begin, record->added.length - begin);
    str_putc(out, '\n');
}

void record_drop(struct record *record, const char *field)
{
    if (!record_get(record, field).doc)
        return;
    emit_null(&record->added, field);
    record->unwritten = record->added.length;
}

void record_drop_results(struct record *record)
{
    static const char *const answer[] = {"move", "legal", "error", "latency_ms", "player", "player_id"};
    static const char *const scores[] = {SCORE_FIELDS}, *const tokens[] = {TOKEN_FIELDS};
    for (int i = 0; i < LENGTH(answer) && record_get(record, "move").doc; i++)
        record_drop(record, answer[i]);
    for (int i = 0; i < LENGTH(scores); i++)
        record_drop(record, scores[i]);
    for (int i = 0; i < LENGTH(tokens) && record_get(record, "token_version").doc; i++)
        record_drop(record, tokens[i]);
}

const char *split_name(enum split split)
{
    static const char *const names[] = {"train", "validation", "test"};
    return names[split];
}

bool record_split(struct record *record, enum split *split)
{
    struct json value = record_get(record, "split");
    *split = SPLIT_TRAIN;
    if (!value.doc && (record_get(record, "Split").doc || record_get(record, "SPLIT").doc))
        return fail(&record->bad,
                    "write the field 'split' in lower case, or the record would count as train");
    char word[16] = "train";
    int index =
        !json_present(value) || json_chars(value, word, sizeof word) ? choice_index(SPLIT_WORDS, word) : -1;
    *split = MAX(index, 0);
    return index >= 0 || fail(&record->bad, "split is not train, validation or test");
}
