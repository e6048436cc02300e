/* Markdown in which other people's text stays text. Each appends. */
#pragma once

#include "base/json.h"

/* For the middle of a line. A number gets six digits, and any other value that is not a string its JSON.
 * An absolute path is cut to its last component. */
void markdown_value(struct str *out, struct json value);

/* A row of a table of names and values; nothing if the value is null. `name` is Markdown already. */
void markdown_row(struct str *out, const char *name, struct json value);

/* Text as a block of code, with a blank line after it. */
void markdown_block(struct str *out, const char *text);
