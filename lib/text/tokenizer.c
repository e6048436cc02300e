/* Encoding has the same stages as in the `tokenizers` library:
 *   1. Extract the added tokens that are matched in the raw text.
 *   2. Normalize the text between them.
 *   3. Extract the added tokens that are matched in normalized text.
 *   4. Split what remains into pieces with the pre-tokenizer.
 *   5. Run BPE on each piece. */
#include "text/tokenizer.h"

#include <search.h>
#include <string.h>
#include <utf8proc.h>

#include "base/digest.h"
#include "base/emit.h"
#include "base/file.h"
#include "base/memory.h"
#include "text/bpe.h"
#include "text/pretokenizer.h"

enum {
    MAX_TEXT_BYTES = 256 << 20,
    MAX_ADDED_TOKENS = 10000,
    MAX_ADDED_TOKEN_BYTES = 1024 /* limited because NFC takes quadratic time on a run of combining marks */
};

struct added_token {
    struct str text;
    int id;
    bool normalized;    /* it is matched in stage 3, not in stage 1 */
    bool in_plain_text; /* it was passed to tokenizer_add_token */
};

struct tokenizer {
    bool nfc;
    struct pretokenizer *pretokenizer;
    struct bpe *bpe;
    struct added_token *added; /* room for MAX_ADDED_TOKENS, so that pointers into it stay valid */
    void *added_by_text;       /* a tsearch tree of those */
    int added_count, added_in_file;
    int size, bos_id;
    int next_id; /* for the next added token that is not in the vocabulary */
    bool has_added_length[MAX_ADDED_TOKEN_BYTES + 1];
    int longest_added;
    char *path;
    bool begins_added[256]; /* whether any added token starts with this byte */
    struct sha256 hash;
};

void token_ids_add(struct token_ids *list, int id)
{
    RESERVE(list->ids, list->capacity, list->count + 1);
    list->ids[list->count++] = id;
}

/* Overwrites `out` with the normalized text. Fails if the text is not UTF-8. */
static bool normalize(const struct tokenizer *tokenizer, const char *text, size_t length, struct str *out,
                      struct error *err)
{
    size_t ascii = 0;
    while (ascii < length && (unsigned char)text[ascii] < 0x80)
        ascii++;
    str_clear(out);
    if (ascii == length) { /* NFC does not change ASCII, and nearly every prompt is ASCII */
        str_append(out, text, length);
        return true;
    }
    utf8proc_uint8_t *normal;
    utf8proc_ssize_t size = utf8proc_map((const utf8proc_uint8_t *)text, (utf8proc_ssize_t)length, &normal,
                                         tokenizer->nfc ? UTF8PROC_STABLE | UTF8PROC_COMPOSE : 0);
    if (size < 0)
        return fail(err, "text that is not UTF-8");
    str_append(out, normal, size);
    free(normal);
    return true;
}

/* ---- Loading ---- */

static bool load_normalizer(struct tokenizer *tokenizer, struct json step, struct error *err)
{
    if (!step_is(step, "Sequence")) {
        tokenizer->nfc |= step_is(step, "NFC");
        return !json_present(step) || step_is(step, "NFC") || step_refuse("normalizer", step, err);
    }
    for (struct json inner = json_first(json_get(step, "normalizers")); inner.doc; inner = json_next(inner))
        if (!load_normalizer(tokenizer, inner, err))
            return false;
    return true;
}

static bool load_bos_token(struct tokenizer *tokenizer, struct json token, struct json tokens,
                           struct error *err)
{
    char name[256];
    if (!json_chars(json_get(token, "id"), name, sizeof name))
        return fail(err, "the post_processor's start token has no name");
    struct json ids = json_get(json_get(tokens, name), "ids");
    long id = -1;
    if (json_count(ids) != 1 || !json_long(json_first(ids), &id) || id < 0 || id >= tokenizer->size)
        return fail(err, "the post_processor's start token, '%s', is not one id of the vocabulary", name);
    tokenizer->bos_id = (int)id;
    return true;
}

/* Reads a TemplateProcessing step. Its "single" template must be the text alone, or one special token and
 * then the text. */
static bool load_template_processing(struct tokenizer *tokenizer, struct json step, struct error *err)
{
    struct json part = json_first(json_get(step, "single")), start = json_get(part, "SpecialToken");
    if (start.doc && tokenizer->bos_id < 0) {
        if (!load_bos_token(tokenizer, start, json_get(step, "special_tokens"), err))
            return false;
        part = json_next(part);
    }
    return (json_get(part, "Sequence").doc && !json_next(part).doc) ||
           fail(err, "a post_processor that adds more than a start token is not supported");
}

/* Accepts only post-processors that leave the ids unchanged or put one BOS token before them. */
static bool load_post_processor(struct tokenizer *tokenizer, struct json step, struct error *err)
{
    if (step_is(step, "TemplateProcessing"))
        return load_template_processing(tokenizer, step, err);
    if (!step_is(step, "Sequence"))
        return !json_present(step) || step_is(step, "ByteLevel") || step_refuse("post_processor", step, err);
    for (struct json inner = json_first(json_get(step, "processors")); inner.doc; inner = json_next(inner))
        if (!load_post_processor(tokenizer, inner, err))
            return false;
    return true;
}

static bool check_decoder(struct json step, struct error *err)
{
    return !json_present(step) || step_is(step, "ByteLevel") || step_refuse("decoder", step, err);
}

static int compare_added(const void *left, const void *right)
{
    const struct added_token *a = left, *b = right;
    if (a->normalized != b->normalized)
        return a->normalized - b->normalized;
    if (a->text.length != b->text.length)
        return a->text.length < b->text.length ? -1 : 1;
    return memcmp(a->text.data, b->text.data, a->text.length);
}

static struct added_token *look_up_added(const struct tokenizer *tokenizer, const char *text, size_t length,
                                         bool normalized)
{
    const struct added_token key = {{.data = (char *)text, .length = length}, .normalized = normalized};
    struct added_token **found = tfind(&key, &tokenizer->added_by_text, compare_added);
    return found ? *found : NULL;
}

static bool index_added(struct tokenizer *tokenizer, struct added_token *token, struct error *err)
{
    if (token->text.length > MAX_ADDED_TOKEN_BYTES)
        return fail(err, "added token %d is longer than %d bytes", tokenizer->added_count,
                    MAX_ADDED_TOKEN_BYTES);
    find_or_insert(&tokenizer->added_by_text, token, compare_added);
    tokenizer->begins_added[(unsigned char)token->text.data[0]] = true;
    tokenizer->has_added_length[token->text.length] = true;
    tokenizer->longest_added = MAX(tokenizer->longest_added, (int)token->text.length);
    tokenizer->size = MAX(tokenizer->size, token->id + 1);
    return true;
}

/* The library gives an added token its id in the vocabulary, or else the next unused id after the vocabulary.
 * A file that states another id is refused. */
static bool load_added_token(struct tokenizer *tokenizer, struct json item, struct error *err)
{
    static const char *const unsupported[] = {"single_word", "lstrip", "rstrip"};
    struct added_token *token = &tokenizer->added[tokenizer->added_count++];
    if (!json_string(json_get(item, "content"), &token->text) || !token->text.length)
        return fail(err, "added token %d has no content", tokenizer->added_count);
    if (token->text.length > MAX_ADDED_TOKEN_BYTES)
        return fail(err, "added token %d is longer than %d bytes", tokenizer->added_count,
                    MAX_ADDED_TOKEN_BYTES);
    for (int i = 0; i < LENGTH(unsupported); i++)
        if (json_is_true(json_get(item, unsupported[i])))
            return fail(err, "added token '%s': %s is not supported", token->text.data, unsupported[i]);

    token->id = bpe_find(tokenizer->bpe, token->text.data, token->text.length);
    if (token->id < 0)
        token->id = tokenizer->next_id++;
    long stated_id = -1;
    if (!json_long(json_get(item, "id"), &stated_id) || stated_id != token->id)
        return fail(err, "added token '%s' should have id %d", token->text.data, token->id);

    token->normalized = json_is_true(json_get(item, "normalized"));
    bool ok = true;
    if (token->normalized) {
        struct str raw = token->text;
        token->text = (struct str){0};
        ok = normalize(tokenizer, raw.data, raw.length, &token->text, err);
        str_free(&raw);
    }
    return ok && index_added(tokenizer, token, err);
}

static bool load_added_tokens(struct tokenizer *tokenizer, struct json list, struct error *err)
{
    if (json_count(list) > MAX_ADDED_TOKENS)
        return fail(err, "more than %d added tokens", MAX_ADDED_TOKENS);
    tokenizer->added = xcalloc(MAX_ADDED_TOKENS, sizeof *tokenizer->added);
    tokenizer->size = bpe_size(tokenizer->bpe);
    tokenizer->next_id = bpe_count(tokenizer->bpe);
    tokenizer->added_in_file = json_count(list);
    for (struct json item = json_first(list); item.doc; item = json_next(item))
        if (!load_added_token(tokenizer, item, err))
            return false;
    return true;
}

static bool load(struct tokenizer *tokenizer, struct json root, struct error *err)
{
    return (tokenizer->bpe = bpe_load(json_get(root, "model"), err)) &&
           load_normalizer(tokenizer, json_get(root, "normalizer"), err) &&
           (tokenizer->pretokenizer = pretokenizer_load(json_get(root, "pre_tokenizer"), err)) &&
           check_decoder(json_get(root, "decoder"), err) &&
           load_added_tokens(tokenizer, json_get(root, "added_tokens"), err) &&
           load_post_processor(tokenizer, json_get(root, "post_processor"), err);
}

struct tokenizer *tokenizer_open(const char *folder, struct error *err)
{
    struct tokenizer *tokenizer = xcalloc(1, sizeof *tokenizer);
    tokenizer->bos_id = -1;
    const char *path = tokenizer->path = xformat("%s/tokenizer.json", folder);
    struct json_doc doc = {0};
    if (json_load(&doc, path, err) && (load(tokenizer, json_root(&doc), err) || fail_in(err, "%s", path))) {
        tokenizer->hash = sha256_of(doc.file.data, doc.file.length);
    } else {
        tokenizer_close(tokenizer);
        tokenizer = NULL;
    }
    json_free(&doc);
    return tokenizer;
}

static void keep_item(void *item)
{
    (void)item;
}

void tokenizer_close(struct tokenizer *tokenizer)
{
    if (!tokenizer)
        return;
    for (int i = 0; i < tokenizer->added_count; i++)
        str_free(&tokenizer->added[i].text);
    tdestroy(tokenizer->added_by_text, keep_item);
    free(tokenizer->added);
    free(tokenizer->path);
    pretokenizer_free(tokenizer->pretokenizer);
    bpe_free(tokenizer->bpe);
    free(tokenizer);
}

int tokenizer_bos_id(const struct tokenizer *tokenizer)
{
    return tokenizer->bos_id;
}

int tokenizer_size(const struct tokenizer *tokenizer)
{
    return tokenizer->size;
}

const char *tokenizer_hash(const struct tokenizer *tokenizer)
{
    return tokenizer->hash.hex;
}

/* ---- Adding tokens ---- */

int tokenizer_add_token(struct tokenizer *tokenizer, const char *text, struct error *err)
{
    struct added_token *token = look_up_added(tokenizer, text, strlen(text), false);
    if (!token) {
        if (tokenizer->added_count == MAX_ADDED_TOKENS)
            return error_set(err, "the tokenizer would have more than %d added tokens", MAX_ADDED_TOKENS), -1;
        if (tokenizer->next_id != tokenizer->size)
            return error_set(err, "tokens cannot be added to a vocabulary with gaps in its ids"), -1;
        token = &tokenizer->added[tokenizer->added_count++];
        str_puts(&token->text, text);
        token->id = bpe_find(tokenizer->bpe, text, token->text.length);
        if (token->id < 0)
            token->id = tokenizer->next_id++;
        if (!index_added(tokenizer, token, err))
            return -1;
    }
    token->in_plain_text = true;
    return token->id;
}

static void emit_added_tokens(const struct tokenizer *tokenizer, struct json in_file, struct str *out)
{
    static const char *const flags[] = {"single_word", "lstrip", "rstrip", "normalized", "special"};
    emit_open(out, "added_tokens", '[');
    for (struct json item = json_first(in_file); item.doc; item = json_next(item))
        emit_copy(out, NULL, item);
    for (int i = tokenizer->added_in_file; i < tokenizer->added_count; i++) {
        emit_open(out, NULL, '{');
        emit_long(out, "id", tokenizer->added[i].id);
        emit_string(out, "content", tokenizer->added[i].text.data);
        for (int flag = 0; flag < LENGTH(flags); flag++)
            emit_bool(out, flags[flag], false);
        emit_close(out, '}');
    }
    emit_close(out, ']');
}

bool tokenizer_render(const struct tokenizer *tokenizer, struct str *text, struct error *err)
{
    struct json_doc doc = {0};
    if (json_load(&doc, tokenizer->path, err)) {
        struct json root = json_root(&doc);
        char name[64];
        emit_open(text, NULL, '{');
        emit_added_tokens(tokenizer, json_get(root, "added_tokens"), text);
        for (struct json key = json_first(root); key.doc; key = json_next(key))
            if (!json_equals(key, "added_tokens") && json_chars(key, name, sizeof name))
                emit_copy(text, name, json_value_of(key));
        str_puts(text, "}\n");
    }
    json_free(&doc);
    return !err->failed;
}

bool tokenizer_save(const struct tokenizer *tokenizer, const char *folder, struct error *err)
{
    struct str text = {0};
    bool ok = tokenizer_render(tokenizer, &text, err) && file_write_in(folder, "tokenizer.json", &text, err);
    str_free(&text);
    return ok;
}

/* ---- Encoding ---- */

struct encoding {
    const struct tokenizer *tokenizer;
    struct token_ids *out;
    bool plain;        /* do not look for the file's added tokens */
    struct str normal; /* a buffer for normalized text */
};

/* Finds the leftmost added token from *at on, and the longest if several start there. Moves *at to that
 * token, or to `end` if there is none. */
static const struct added_token *find_added(const struct encoding *e, bool normalized, const char **at,
                                            const char *end)
{
    const struct tokenizer *tokenizer = e->tokenizer;
    for (; *at < end; ++*at) {
        if (!tokenizer->begins_added[(unsigned char)**at])
            continue;
        for (long length = MIN(tokenizer->longest_added, end - *at); length > 0; length--) {
            const struct added_token *token = tokenizer->has_added_length[length]
                                                  ? look_up_added(tokenizer, *at, length, normalized)
                                                  : NULL;
            if (token && (!e->plain || token->in_plain_text))
                return token;
        }
    }
    return NULL;
}

static void encode_piece(void *context, const char *piece, int length)
{
    struct encoding *e = context;
    bpe_encode(e->tokenizer->bpe, piece, length, e->out);
}

/* Runs stages 1 and 2 on raw text, and calls itself with `normalized` set for stages 3 to 5. */
static bool encode(struct encoding *e, bool normalized, const char *text, size_t length, struct error *err)
{
    for (const char *end = text + length; text < end;) {
        const char *at = text;
        const struct added_token *token = find_added(e, normalized, &at, end);
        bool ok = normalized
                      ? pretokenizer_run(e->tokenizer->pretokenizer, text, at - text, encode_piece, e, err)
                      : normalize(e->tokenizer, text, at - text, &e->normal, err) &&
                            encode(e, true, e->normal.data, e->normal.length, err);
        if (!ok || !token)
            return ok;
        token_ids_add(e->out, token->id);
        text = at + token->text.length;
    }
    return true;
}

static bool encode_all(struct encoding encoding, const char *text, size_t length, struct error *err)
{
    if (length > MAX_TEXT_BYTES)
        return fail(err, "over %d MiB of text to tokenize", MAX_TEXT_BYTES >> 20);
    bool ok = encode(&encoding, false, text, length, err);
    str_free(&encoding.normal);
    return ok;
}

bool tokenizer_encode(const struct tokenizer *tokenizer, const char *text, size_t length,
                      struct token_ids *out, struct error *err)
{
    return encode_all((struct encoding){tokenizer, out, .plain = false}, text, length, err);
}

bool tokenizer_encode_plain(const struct tokenizer *tokenizer, const char *text, size_t length,
                            struct token_ids *out, struct error *err)
{
    return encode_all((struct encoding){tokenizer, out, .plain = true}, text, length, err);
}

void tokenizer_decode(const struct tokenizer *tokenizer, int id, struct str *out)
{
    str_puts(out, "");
    for (int i = 0; i < tokenizer->added_count; i++)
        if (tokenizer->added[i].id == id) {
            str_append(out, tokenizer->added[i].text.data, tokenizer->added[i].text.length);
            return;
        }
    bpe_decode(tokenizer->bpe, id, out);
}
