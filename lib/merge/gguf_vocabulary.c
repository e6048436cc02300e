#include "merge/gguf_vocabulary.h"

#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "text/pretokenizer.h"

/* llama.cpp hides control tokens in its output, so a token that an answer may contain must not be one. */
enum token_type { TOKEN_NORMAL = 1, TOKEN_CONTROL = 3, TOKEN_USER_DEFINED, TOKEN_UNUSED };

#define SPLIT_PATTERN(digits)                                            \
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|" digits \
    "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

/* llama.cpp's names for pre-tokenizers. Each name also decides BPE's ignore_merges. */
static const struct known_pretokenizer {
    const char *name, *patterns;
    bool ignores_merges;
} known[] = {
    {"gpt-2", BYTE_LEVEL_PATTERN "\n", false},
    {"smollm", "\\p{N}\n" BYTE_LEVEL_PATTERN "\n", false},
    {"qwen2", SPLIT_PATTERN("\\p{N}") "\n", false},
    {"llama-bpe", SPLIT_PATTERN("\\p{N}{1,3}") "\n", true},
};

static bool add_pretokenizer(struct gguf_header *h, struct json root, struct error *err)
{
    struct pretokenizer *pretokenizer = pretokenizer_load(json_get(root, "pre_tokenizer"), err);
    if (!pretokenizer)
        return false;
    bool ignores_merges = json_is_true(json_get(json_get(root, "model"), "ignore_merges"));
    const char *name = NULL;
    for (const struct known_pretokenizer *k = known; k < known + LENGTH(known); k++)
        if (!strcmp(k->patterns, pretokenizer_patterns(pretokenizer)) && k->ignores_merges == ignores_merges)
            name = k->name;
    pretokenizer_free(pretokenizer);
    if (name)
        gguf_add_string(h, "tokenizer.ggml.pre", name);
    return name || fail(err, "GGUF can describe only the pre_tokenizer of GPT-2, SmolLM2, Qwen or Llama 3");
}

static void free_strings(struct str *strings, int count)
{
    for (int i = 0; i < count; i++)
        str_free(&strings[i]);
    free(strings);
}

struct vocabulary {
    struct str *tokens;
    int32_t *types;
    int size;
};

static void set_token(struct vocabulary *v, struct json text, struct json number, enum token_type type)
{
    long id;
    if (!json_long(number, &id) || id < 0 || id >= v->size)
        return;
    str_clear(&v->tokens[id]);
    json_string(text, &v->tokens[id]);
    v->types[id] = type;
}

/* llama.cpp needs a distinct token for each row, so rows without a token get a placeholder. */
static void add_tokens(struct gguf_header *h, struct json root, int size)
{
    struct vocabulary v = {xcalloc(size, sizeof *v.tokens), xcalloc(size, sizeof *v.types), size};
    for (struct json key = json_first(json_get(json_get(root, "model"), "vocab")); key.doc;
         key = json_next(key))
        set_token(&v, key, json_value_of(key), TOKEN_NORMAL);
    for (struct json item = json_first(json_get(root, "added_tokens")); item.doc; item = json_next(item))
        set_token(&v, json_get(item, "content"), json_get(item, "id"),
                  json_is_true(json_get(item, "special")) ? TOKEN_CONTROL : TOKEN_USER_DEFINED);
    for (int id = 0; id < size; id++)
        if (!v.types[id]) {
            str_printf(&v.tokens[id], "[PAD%d]", id);
            v.types[id] = TOKEN_UNUSED;
        }
    gguf_add_strings(h, "tokenizer.ggml.tokens", v.tokens, size);
    gguf_add_i32s(h, "tokenizer.ggml.token_type", v.types, size);
    free_strings(v.tokens, size);
    free(v.types);
}

/* tokenizer.json writes a merge as "left right", or as a list of the two. */
static void add_merges(struct gguf_header *h, struct json list)
{
    struct str *merges = xcalloc(json_count(list) + 1, sizeof *merges), *merge = merges;
    for (struct json item = json_first(list); item.doc; item = json_next(item), merge++)
        if (!json_string(item, merge)) {
            json_string(json_first(item), merge);
            str_putc(merge, ' ');
            json_string(json_next(json_first(item)), merge);
        }
    gguf_add_strings(h, "tokenizer.ggml.merges", merges, json_count(list));
    free_strings(merges, json_count(list));
}

bool gguf_add_vocabulary(struct gguf_header *h, const struct tokenizer *tokenizer, int vocab_size, int eos_id,
                         struct error *err)
{
    struct str text = {0};
    struct json_doc doc = {0};
    int bos_id = tokenizer_bos_id(tokenizer);
    if (tokenizer_render(tokenizer, &text, err) && json_parse(&doc, text.data, text.length, err) &&
        add_pretokenizer(h, json_root(&doc), err)) {
        gguf_add_string(h, "tokenizer.ggml.model", "gpt2");
        add_tokens(h, json_root(&doc), vocab_size);
        add_merges(h, json_get(json_get(json_root(&doc), "model"), "merges"));
        gguf_add_u32(h, "tokenizer.ggml.bos_token_id", bos_id < 0 ? eos_id : bos_id);
        gguf_add_u32(h, "tokenizer.ggml.eos_token_id", eos_id);
        gguf_add_bool(h, "tokenizer.ggml.add_bos_token", bos_id >= 0);
    }
    json_free(&doc);
    str_free(&text);
    return !err->failed;
}
