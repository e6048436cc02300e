/* A document that comes out as terminal text or as one self-contained HTML page.
 * Every string passed in is plain text, and is escaped here. */
#pragma once

#include "base/json.h"
#include "render/html.h"

enum { PAGE_COLUMNS = 100 };

struct page {
    struct str *out;
    bool html;
    const char *script; /* or NULL: ends an HTML page, and is the only one that a browser will run in it */
    const char *tab;    /* or NULL: goes before the title in a browser's tab */

    /* Private: the strings that live until page_end. */
    char **kept;
    size_t kept_count, kept_capacity;
};

void page_begin(struct page *page, const char *title);
void page_end(struct page *page);

void page_heading(struct page *page, const char *text);
void page_subheading(struct page *page, const char *text);
void page_note(struct page *page, const char *text);
void page_warning(struct page *page, const char *text);

/* What lies between these two is folded away in HTML until it is clicked. */
void page_fold(struct page *page, const char *title);
void page_end_fold(struct page *page);

/* In HTML, what lies between these two is laid out by a class of render/style.c. */
void page_box(struct page *page, const char *class);
void page_end_box(struct page *page);

/* These return strings that the page owns. */
const char *page_format(struct page *page, const char *format, ...) PRINTF_LIKE(2);

/* A record's value, safe to print: a string's text with control characters spelled out (\n, \u001b), any
 * other value's JSON, and "" for none. A long one is cut short. All text from records comes through here. */
const char *page_value(struct page *page, struct json value);
const char *page_text(struct page *page, const char *text); /* the same, for a string read before */

enum unit { UNIT_COUNT, UNIT_PERCENT, UNIT_LOSS, UNIT_AMOUNT, UNIT_BYTES, UNIT_DOLLARS };
const char *page_number(struct page *page, double value, enum unit unit); /* "-" for a NAN */

const char *page_count(struct page *page, double count, const char *noun); /* "1 game", "2 games" */
const char *page_range(struct page *page, double lower, double upper, enum unit unit); /* NULL for a NAN */

/* page_value and page_number of an object's member. */
const char *page_field(struct page *page, struct json object, const char *key);
const char *page_figure(struct page *page, struct json object, const char *key, enum unit unit);

double number_at(struct json object, const char *key); /* NAN if there is none */
