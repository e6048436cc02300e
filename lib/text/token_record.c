#include "text/token_record.h"

#include <math.h>
#include <string.h>
#include <utf8proc.h>

#include "base/memory.h"
#include "base/options.h"
#include "base/version_check.h"
#include "chess/notation.h"

void token_record_free(struct token_record *tokens)
{
    free(tokens->prompt.ids);
    free(tokens->answer_ids.ids);
    str_free(&tokens->template);
}

int token_record_longest_path(const struct token_record *tokens)
{
    int longest = 0;
    for (int i = 0; i < tokens->answer_count; i++)
        longest = MAX(longest, tokens->answers[i].length);
    return tokens->prompt.count + longest;
}

bool token_record_make(struct token_record *tokens, const struct prompt_encoder *encoder,
                       const struct prompt_input *input, const struct scored_moves *moves, bool scored,
                       struct error *err)
{
    str_clear(&tokens->template);
    str_puts(&tokens->template, encoder->template);
    memcpy(tokens->tokenizer.hex, tokenizer_hash(encoder->tokenizer), sizeof tokens->tokenizer.hex);
    tokens->prompt.count = tokens->answer_ids.count = 0;
    tokens->answer_count = tokens->objective == OBJECTIVE_HARD ? 1 : moves->count;
    for (int i = 0; i < tokens->answer_count; i++) {
        struct answer *answer = &tokens->answers[i];
        *answer = (struct answer){"", scored, moves->moves[i].score_cp, tokens->answer_ids.count, 0};
        memcpy(answer->move, uci_of(moves->moves[i].move).text, sizeof answer->move - 1);
        if (!answer_encode(encoder, &input->board, moves->moves[i].move, true, &tokens->answer_ids, err))
            return false;
        answer->length = tokens->answer_ids.count - answer->first;
    }
    return prompt_encode(encoder, input, &tokens->prompt, err);
}

/* ---- Writing ---- */

static void emit_ids(struct str *out, const char *key, const int *ids, int count)
{
    emit_open(out, key, '[');
    for (int i = 0; i < count; i++)
        emit_long(out, NULL, ids[i]);
    emit_close(out, ']');
}

void token_record_emit(const struct token_record *tokens, struct str *out)
{
    emit_long(out, "token_version", TOKEN_VERSION);
    emit_choice(out, "objective", OBJECTIVE_WORDS, tokens->objective);
    emit_ids(out, "prompt_ids", tokens->prompt.ids, tokens->prompt.count);
    emit_open(out, "answers", '[');
    for (const struct answer *a = tokens->answers; a < tokens->answers + tokens->answer_count; a++) {
        emit_open(out, NULL, '{');
        emit_string(out, "move", a->move);
        emit_ids(out, "ids", tokens->answer_ids.ids + a->first, a->length);
        if (a->scored && a->score_cp == round(a->score_cp))
            emit_long(out, "score_cp", (long)a->score_cp);
        else if (a->scored)
            emit_double(out, "score_cp", a->score_cp);
        else
            emit_null(out, "score_cp");
        emit_close(out, '}');
    }
    emit_close(out, ']');
    emit_string(out, "template", tokens->template.data);
    emit_string(out, "tokenizer", tokens->tokenizer.hex);
}

/* ---- Reading ---- */

static bool read_ids(struct json list, int vocab_size, struct token_ids *out, struct error *err)
{
    if (json_type(list) != JSON_ARRAY || !json_count(list))
        return fail(err, "not a list of one or more token ids");
    for (struct json item = json_first(list); item.doc; item = json_next(item)) {
        long id = -1;
        int length;
        if (!json_long(item, &id) || id < 0 || id >= vocab_size) {
            const char *text = json_source(item, &length);
            return fail(err, "%.*s is not a token id from 0 to %d", MIN(length, 40), text, vocab_size - 1);
        }
        token_ids_add(out, (int)id);
    }
    return true;
}

static bool read_answer(struct token_record *tokens, struct json item, int vocab_size, struct error *err)
{
    struct answer *answer = &tokens->answers[tokens->answer_count++];
    struct json score = json_get(item, "score_cp");
    *answer = (struct answer){.scored = json_present(score), .first = tokens->answer_ids.count};
    struct move move;
    if (!json_chars(json_get(item, "move"), answer->move, sizeof answer->move) ||
        !uci_move_parse(answer->move, strlen(answer->move), &move))
        return fail(err, "move is not in UCI notation");
    if (answer->scored && !(json_double(score, &answer->score_cp) && isfinite(answer->score_cp)))
        return fail(err, "score_cp is not a number");
    if (!read_ids(json_get(item, "ids"), vocab_size, &tokens->answer_ids, err))
        return fail_in(err, "ids");
    answer->length = tokens->answer_ids.count - answer->first;

    for (const struct answer *earlier = tokens->answers; earlier < answer; earlier++) {
        if (!earlier->scored || !answer->scored)
            return fail(err, "each of several answers needs a score_cp");
        if (earlier->score_cp < answer->score_cp)
            return fail(err, "%s scores more than an answer before it", answer->move);
        if (!strcmp(earlier->move, answer->move))
            return fail(err, "%s is there twice", answer->move);
    }
    return true;
}

static bool read_answers(struct token_record *tokens, struct json list, int vocab_size, struct error *err)
{
    if (json_type(list) != JSON_ARRAY || !json_count(list) || json_count(list) > MAX_ANSWERS)
        return fail(err, "answers is not a list of 1 to %d answers", MAX_ANSWERS);
    if (tokens->objective == OBJECTIVE_HARD && json_count(list) > 1)
        return fail(err, "the hard objective takes one answer, not %d", json_count(list));
    tokens->answer_count = tokens->answer_ids.count = 0;
    for (struct json item = json_first(list); item.doc; item = json_next(item))
        if (!read_answer(tokens, item, vocab_size, err))
            return fail_in(err, "answer %d", tokens->answer_count);
    return true;
}

bool token_record_read(struct token_record *tokens, struct record *record, int vocab_size)
{
    struct error *bad = &record->bad;
    long version = 0;
    if (!json_long(record_get(record, "token_version"), &version))
        return fail(bad, "not a token record; tokenize-pack makes them");
    if (!version_check("token_version", version, TOKEN_VERSION, bad))
        return false;

    char word[16];
    int objective = json_chars(record_get(record, "objective"), word, sizeof word)
                        ? choice_index(OBJECTIVE_WORDS, word)
                        : -1;
    if (objective < 0)
        return fail(bad, "objective is not hard or multipv");
    tokens->objective = objective;

    char *hash = tokens->tokenizer.hex;
    if (!json_chars(record_get(record, "tokenizer"), hash, sizeof tokens->tokenizer.hex) ||
        strspn(hash, "0123456789abcdef") != sizeof tokens->tokenizer.hex - 1)
        return fail(bad, "tokenizer is not a SHA-256");
    str_clear(&tokens->template);
    if (!json_string(record_get(record, "template"), &tokens->template) ||
        strlen(tokens->template.data) != tokens->template.length)
        return fail(bad, "template is not text");

    tokens->prompt.count = 0;
    return template_check(tokens->template.data, bad) &&
           (read_ids(record_get(record, "prompt_ids"), vocab_size, &tokens->prompt, bad) ||
            fail_in(bad, "prompt_ids")) &&
           read_answers(tokens, record_get(record, "answers"), vocab_size, bad);
}

/* ---- Showing ---- */

/* Escapes control characters and incomplete UTF-8 sequences, so that the output is safe for a terminal. */
static void show_bytes(const char *bytes, size_t length, struct str *out)
{
    const utf8proc_uint8_t *p = (const utf8proc_uint8_t *)bytes, *end = p + length;
    while (p < end) {
        utf8proc_int32_t code;
        long width = utf8proc_iterate(p, end - p, &code);
        bool printable = width > 0 && utf8proc_category(code) != UTF8PROC_CATEGORY_CC;
        if (printable)
            str_append(out, p, width);
        else if (*p == '\n')
            str_puts(out, "\\n");
        else
            str_printf(out, "\\x%02x", *p);
        p += printable ? width : 1;
    }
}

static void show_token(const struct tokenizer *tokenizer, int id, struct str *out)
{
    struct str bytes = {0};
    tokenizer_decode(tokenizer, id, &bytes);
    show_bytes(bytes.data, bytes.length, out);
    str_free(&bytes);
}

void token_record_show(const struct token_record *tokens, const struct tokenizer *tokenizer,
                       const char *title, struct str *out)
{
    show_bytes(title, strlen(title), out);
    str_puts(out, "\n  prompt  ");
    for (int i = 0; i < tokens->prompt.count; i++) {
        str_puts(out, i ? "|" : "");
        show_token(tokenizer, tokens->prompt.ids[i], out);
    }
    for (const struct answer *a = tokens->answers; a < tokens->answers + tokens->answer_count; a++) {
        str_printf(out, "\n  %-7s ", a->move);
        for (int i = 0; i < a->length; i++) {
            str_putc(out, '[');
            show_token(tokenizer, tokens->answer_ids.ids[a->first + i], out);
            str_putc(out, ']');
        }
        if (a->scored)
            str_printf(out, "  %+.0f cp", a->score_cp);
    }
    str_putc(out, '\n');
}
