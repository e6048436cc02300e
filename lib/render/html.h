/* Appends fragments of HTML to a string. Text, attribute values and link targets are escaped. Tags, attribute
 * names and `attributes` are copied as they are, so they must not come from input. */
#pragma once

#include "base/str.h"

/* Appends the text, with & < > " and ' written as character references. */
void html_escape(struct str *out, const char *text);

/* Appends <tag attributes>text</tag>. `attributes` may be "". */
void html_element(struct str *out, const char *tag, const char *attributes, const char *text);

/* Appends a space and name="value", or nothing if `value` is NULL. */
void html_attribute(struct str *out, const char *name, const char *value);

/* Appends <a href="target">text</a>, or only the text if `target` is NULL. */
void html_link(struct str *out, const char *target, const char *text);
