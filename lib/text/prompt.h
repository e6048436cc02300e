/* Prompts and answers. A template is UTF-8 text with placeholders for the position, and {{ and }} for
 * braces. Training and play both get their ids here, so they cannot disagree. */
#pragma once

#include "text/placeholders.h"
#include "text/tokenizer.h"

enum { TEMPLATE_MAX_BYTES = 64 << 10 };

extern const char default_template[];

// clang-format off
#define OPT_PROMPT(p) OPT_STRING("prompt", p, "FILE", "a prompt template, with {fen}, {board} or {pieces} for the position")
// clang-format on

/* A checked template for the caller to free: a user's file, less what editors add (a byte-order mark, CRs,
 * blanks at the ends of lines, no-break spaces), or the default if `path` is NULL. */
char *template_load(const char *path, struct error *err);

/* For a template that was stored, in a token record or with an adapter. */
bool template_check(const char *template, struct error *err);

/* These three take a checked template. One with {as_white} shows Black's positions flipped, so that the model
 * always plays up the board, and its answer is to be flipped back. */
bool template_has(const char *template, enum placeholder which);
bool template_flips(const char *template, const struct board *board);

/* Appends the prompt's text. The preface goes first, in a chat inside the user's
 * turn. */
void template_render(const char *template, const char *preface, const struct prompt_input *scene,
                     struct str *out);

/* All borrowed and read only, so threads may share one. */
struct prompt_encoder {
    const struct tokenizer *tokenizer;
    const char *template;
    int end_id; /* the token that ends an answer */
};

/* All append at least one id. A prompt begins with the tokenizer's start token, if it has one.
 * An answer is a space (but none in a chat), the move in UCI, and end_id.
 * The first two also replace `text` with the prompt's. A ready prompt takes the template's place, in its chat
 * frame if it has one. It may quote a model, so it stays text, and bytes that are not UTF-8 become U+FFFD. */
bool prefaced_prompt_encode(const struct prompt_encoder *prompter, const char *preface,
                            const struct prompt_input *scene, struct str *text, struct token_ids *out,
                            struct error *err);
bool raw_prompt_encode(const struct prompt_encoder *prompter, const char *ready, struct str *text,
                       struct token_ids *out, struct error *err);
bool prompt_encode(const struct prompt_encoder *prompter, const struct prompt_input *scene,
                   struct token_ids *out, struct error *err);
bool answer_encode(const struct prompt_encoder *prompter, struct move move, bool flipped,
                   struct token_ids *out, struct error *err);
