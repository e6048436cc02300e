/* Pieces of HTML. Text and values are escaped; tags and `attributes` are markup. */
#pragma once

#include "base/str.h"

void html_escape(struct str *out, const char *text);
void html_element(struct str *out, const char *tag, const char *attributes, const char *text);
void html_attribute(struct str *out, const char *name, const char *value); /* nothing for NULL */
void html_link(struct str *out, const char *target, const char *text);     /* the text alone for NULL */
