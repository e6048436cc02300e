#include "text/prompt.h"

#include <string.h>
#include <utf8proc.h>

#include "base/file.h"
#include "base/memory.h"
#include "chess/notation.h"
#include "text/chat.h"

#define NO_BREAK_SPACE "\xc2\xa0"

const char default_template[] =
    "Give the strongest legal move for the side to play in this chess position, in UCI notation.\n"
    "FEN: {fen}\n"
    "Move:";

static void put_fen(const struct board *board, struct str *out)
{
    str_puts(out, fen_of(board).text);
}

static const struct placeholder {
    const char *name;
    void (*put)(const struct board *board, struct str *out);
} placeholders[] = {{"{fen}", put_fen}};

static const struct placeholder *placeholder_at(const char *text)
{
    for (int i = 0; i < LENGTH(placeholders); i++)
        if (!strncmp(text, placeholders[i].name, strlen(placeholders[i].name)))
            return &placeholders[i];
    return NULL;
}

static bool is_brace(char c)
{
    return c == '{' || c == '}';
}

static bool refuse_brace(const char *brace, struct error *err)
{
    size_t length = 1 + strcspn(brace + 1, "{}\n");
    if (*brace == '{' && brace[length] == '}' && length < 40)
        return fail(err, "unknown placeholder %.*s}; {fen} is the position, and {{ and }} are braces",
                    (int)length, brace);
    return fail(err, "a lone %c; write %c%c for a brace", *brace, *brace, *brace);
}

/* On failure, *line is where, or 0 if the fault is in the whole. */
static bool check(const char *template, size_t length, int *line, struct error *err)
{
    *line = 0;
    if (length > TEMPLATE_MAX_BYTES)
        return fail(err, "a template may have at most %d KiB", TEMPLATE_MAX_BYTES >> 10);
    bool has_position = false;
    *line = 1;
    for (const char *p = template, *end = p + length; p < end;) {
        utf8proc_int32_t code;
        long width = utf8proc_iterate((const utf8proc_uint8_t *)p, end - p, &code);
        if (width < 0 || !code)
            return fail(err, "not UTF-8 text%s; save it as UTF-8", width < 0 ? "" : " (a NUL byte)");
        const struct placeholder *placeholder = placeholder_at(p);
        if (is_brace(*p) && !placeholder && p[1] != *p)
            return refuse_brace(p, err);
        has_position |= placeholder != NULL;
        *line += *p == '\n';
        p += placeholder ? (long)strlen(placeholder->name) : is_brace(*p) ? 2 : width;
    }
    *line = 0;
    return has_position || fail(err, "no {fen}, so the model would never see the position");
}

bool template_check(const char *template, struct error *err)
{
    int line;
    return check(template, strlen(template), &line, err) || fail_in(err, "template");
}

static void trim_end(struct str *text, const char *blanks)
{
    while (text->length && text->data[text->length - 1] && strchr(blanks, text->data[text->length - 1]))
        text->length--;
}

/* Takes out what a writer cannot see, which would change the ids all the same. The answer begins with its own
 * space, so the prompt ends with none. */
static void tidy(struct str *text)
{
    const char *end = text->data + text->length;
    text->length = 0;
    for (const char *p = text->data; p < end; p++) {
        char c = *p;
        if (c == '\r' || c == '\n') {
            p += c == '\r' && p[1] == '\n';
            c = '\n';
            trim_end(text, " \t");
        } else if (!strncmp(p, NO_BREAK_SPACE, 2)) {
            p++;
            c = ' ';
        }
        text->data[text->length++] = c;
    }
    trim_end(text, " \t\n");
    text->data[text->length] = '\0';
}

char *template_load(const char *path, struct error *err)
{
    if (!path)
        return xstrdup(default_template);
    struct str text = {0};
    if (file_read_text(path, &text, err)) {
        tidy(&text);
        int line;
        if (check(text.data, text.length, &line, err))
            return text.data;
        if (line)
            error_prefix(err, "%s:%d", path, line);
        else
            error_prefix(err, "%s", path);
    }
    str_free(&text);
    return NULL;
}

void template_render(const char *template, const char *preface, const struct board *board, struct str *out)
{
    const struct chat *chat = chat_of(template);
    const char *p = template + (chat ? strlen(chat->before) : 0);
    str_append(out, template, p - template);
    str_puts(out, preface);
    for (const char *brace; (brace = strpbrk(p, "{}"));) {
        const struct placeholder *placeholder = placeholder_at(brace);
        str_append(out, p, brace - p + !placeholder);
        if (placeholder)
            placeholder->put(board, out);
        p = brace + (placeholder ? strlen(placeholder->name) : 2);
    }
    str_puts(out, p);
}

static bool grew(const struct token_ids *out, int before, const struct str *text, struct error *err)
{
    return out->count > before || fail(err, "the tokenizer has no tokens for '%s'", text->data);
}

static bool encode_prompt(const struct prompter *prompter, const struct str *text, bool plain,
                          struct token_ids *out, struct error *err)
{
    const struct chat *chat = chat_of(prompter->template);
    int before = out->count;
    bool ok = chat    ? chat_encode(chat, prompter->tokenizer, text, out, err)
              : plain ? tokenizer_encode_plain(prompter->tokenizer, text->data, text->length, out, err)
                      : tokenizer_encode(prompter->tokenizer, text->data, text->length, out, err);
    return ok && grew(out, before, text, err);
}

bool prefaced_prompt_encode(const struct prompter *prompter, const char *preface, const struct board *board,
                            struct str *text, struct token_ids *out, struct error *err)
{
    str_clear(text);
    template_render(prompter->template, preface, board, text);
    return encode_prompt(prompter, text, false, out, err);
}

bool ready_prompt_encode(const struct prompter *prompter, const char *ready, struct str *text,
                         struct token_ids *out, struct error *err)
{
    const struct chat *chat = chat_of(prompter->template);
    str_clear(text);
    str_puts(text, chat ? chat->before : "");
    for (long width; *ready; ready += MAX(width, 1)) {
        utf8proc_int32_t code;
        width = utf8proc_iterate((const utf8proc_uint8_t *)ready, (long)strnlen(ready, 4), &code);
        if (width > 0)
            str_append(text, ready, width);
        else
            str_puts(text, "\xef\xbf\xbd");
    }
    str_puts(text, chat ? chat->after : "");
    return encode_prompt(prompter, text, true, out, err);
}

bool prompt_encode(const struct prompter *prompter, const struct board *board, struct token_ids *out,
                   struct error *err)
{
    struct str text = {0};
    bool ok = prefaced_prompt_encode(prompter, "", board, &text, out, err);
    str_free(&text);
    return ok;
}

bool answer_encode(const struct prompter *prompter, const char *move, struct token_ids *out,
                   struct error *err)
{
    struct str text = {0};
    int before = out->count;
    str_printf(&text, "%s%s", chat_of(prompter->template) ? "" : " ", move);
    bool ok = tokenizer_encode(prompter->tokenizer, text.data, text.length, out, err) &&
              grew(out, before, &text, err);
    if (ok)
        token_ids_add(out, prompter->end_id);
    str_free(&text);
    return ok;
}
