/* The chat templates that we support. Each frames one turn of the user's.
 *
 * A prompt template for a chat is stored with its frame written out. No other template can be taken for one,
 * since a frame ends with a line break, which template_load drops. */
#pragma once

#include "text/tokenizer.h"

struct chat {
    const char *before, *after; /* the user's words */
    const char *end;            /* the token that ends a turn */
    bool trims;                 /* private, as are the marks */
    const char *marks[5];
};

/* The frame that a model's Jinja template makes, with thinking off; NULL if it is none that we know. */
const struct chat *chat_recognise(const char *jinja);

const struct chat *chat_next(const struct chat *chat); /* walks them all, from NULL to NULL */

/* The frame that the text is in, or NULL. */
const struct chat *chat_of(const char *text);

/* Takes the white space from around the user's words in a text in that frame, if its template does. */
void chat_trim(const struct chat *chat, struct str *text);

/* Appends the ids of a text in that frame. The user's words stay text, whatever tokens they spell. */
bool chat_encode(const struct chat *chat, const struct tokenizer *tokenizer, const struct str *text,
                 struct token_ids *out, struct error *err);
