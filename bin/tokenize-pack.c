#include "base/filter.h"
#include "base/memory.h"
#include "model/chat_file.h"
#include "text/tokens.h"

struct packer {
    struct prompter prompter;
    int objective, target;
    long multipv, max_tokens;
    bool show;
    struct token_record tokens;
    long test_records, longest;
};

static bool tokenize(struct packer *p, struct record *record, struct position *position)
{
    struct scored_moves moves;
    if (!position_read(record, position) || !position_target(record, position, p->target, &moves))
        return false;
    bool scored =
        position->teacher.count && (p->target == TARGET_FIRST_PRESENT || p->target == TARGET_TEACHER);
    moves.count = MIN(moves.count, (int)p->multipv);
    p->tokens.objective = p->objective;
    const struct scene scene = {position->board, recent_read(record_get(record, "history"))};
    if (!token_record_make(&p->tokens, &p->prompter, &scene, &moves, scored, &record->bad))
        return false;
    int path = token_record_longest_path(&p->tokens);
    if (path > p->max_tokens)
        return fail(&record->bad, "the prompt and its answer have %d tokens, and --max-tokens is %ld", path,
                    p->max_tokens);
    p->longest = MAX(p->longest, path);
    return true;
}

static void show(const struct packer *p, struct filter *filter, const struct position *position)
{
    struct str text = {0};
    token_record_show(&p->tokens, p->prompter.tokenizer, position->id, &text);
    filter_write_text(filter, text.data, text.length, 1);
    str_free(&text);
}

static void pack(struct packer *p, struct filter *filter, struct record *record)
{
    enum split split;
    struct position position;
    if (!record_split(record, &split) || (split != SPLIT_TEST && !tokenize(p, record, &position))) {
        filter_reject(filter, record);
    } else if (split == SPLIT_TEST) {
        p->test_records++;
        if (!p->show)
            filter_write(filter, record);
    } else if (p->show) {
        show(p, filter, &position);
    } else {
        position_add_id(record, &position);
        token_record_emit(&p->tokens, &record->added);
        filter_write(filter, record);
    }
}

static void emit_facts(const struct packer *p, const struct model_source *source, struct str *facts)
{
    emit_open(facts, "model", '{');
    model_source_emit(source, facts);
    emit_close(facts, '}');
    emit_string(facts, "tokenizer", tokenizer_hash(p->prompter.tokenizer));
    emit_string(facts, "template", p->prompter.template);
    emit_long(facts, "longest_path", p->longest);
    emit_long(facts, "test_records", p->test_records);
}

int main(int argc, char **argv)
{
    struct filter filter = {0};
    struct packer p = {.target = TARGET_FIRST_PRESENT, .multipv = 3, .max_tokens = 256};
    const char *name = NULL, *revision = NULL, *prompt = NULL;
    bool chat = false;
    const struct option options[] = {
        OPT_MODEL(&name),
        OPT_REVISION(&revision),
        OPT_CHOICE("objective", &p.objective, OBJECTIVE_WORDS,
                   "learn the best move, or a policy over several"),
        OPT_LONG("multipv", &p.multipv, 1, MAX_ANSWERS, "the most moves in a multipv record"),
        OPT_CHOICE("target", &p.target, TARGET_WORDS, "the field to learn (default: the first present)"),
        OPT_PROMPT(&prompt),
        OPT_CHAT(&chat),
        OPT_LONG("max-tokens", &p.max_tokens, 1, MAX_PATH_TOKENS, "refuse a longer prompt with its answer"),
        OPT_FLAG("show", &p.show, "print the tokens as text, with those that carry loss in brackets"),
        OPT_FILTER(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "tokenize-pack",
        .operands = "[FILE...]",
        .summary = "Add the token ids of a prompt and its answers to each labelled position, for lora-train.",
        .example = "tokenize-pack --model HuggingFaceTB/SmolLM2-135M --objective multipv data.jsonl",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    if (!name)
        usage_error("--model is needed");

    struct error err = {0};
    struct model *model = model_open(name, revision, &err);
    char *template = model && model_check_pretrained(model, &err)
                         ? model_source_template(&model->source, prompt, NULL, &err)
                         : NULL;
    if (!template || (chat && !model_frame_template(model, &template, &err)))
        die("%s", err.message);
    p.prompter = model_prompter(model, template);

    for (struct record *record; (record = filter_next(&filter));)
        pack(&p, &filter, record);

    emit_facts(&p, &model->source, &filter.facts);
    token_record_free(&p.tokens);
    model_close(model);
    free(template);
    return filter_end(&filter);
}
