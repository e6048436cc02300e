#include "site/game_pages.h"

#include <search.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "game/game_writer.h"
#include "render/table.h"
#include "report/replay.h"

#define ID_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"

/* Some web hosts and disks do not tell letter cases apart. */
static int by_id(const void *a, const void *b)
{
    return strcasecmp(a, b);
}

static void read_or_empty(const struct record *record, const char *field, char *text, size_t size)
{
    if (!json_chars(record_get(record, field), text, size))
        *text = '\0';
}

struct game_entry game_pages_add(struct game_pages *library, const struct standings *standings,
                                 const struct record *record)
{
    struct game_entry l = {.place = library->count,
                           .plies = standings->sides[WHITE].game.length,
                           .game = standings->games[standings->game_count - 1]};
    read_or_empty(record, "game_id", l.id, sizeof l.id);
    read_or_empty(record, "created_at", l.created_at, sizeof l.created_at);
    read_or_empty(record, "termination", l.termination, sizeof l.termination);
    for (size_t n = library->count;
         !*l.id || l.id[strspn(l.id, ID_LETTERS)] || tfind(l.id, &library->ids, by_id);)
        snprintf(l.id, sizeof l.id, "game-%zu", ++n);
    find_or_insert(&library->ids, xstrdup(l.id), by_id);
    for (enum color color = WHITE; color <= BLACK; color++)
        for (size_t i = 0; i < standings->sides[color].attempt_count; i++)
            l.illegal[color] += !standings->sides[color].attempts[i].legal;
    RESERVE(library->listings, library->capacity, library->count + 1);
    return library->listings[library->count++] = l;
}

void game_pages_free(struct game_pages *library)
{
    tdestroy(library->ids, free);
    free(library->listings);
}

/* Leaves the object open. */
static void emit_listing(const struct game_entry *l, struct str *out)
{
    emit_open(out, NULL, '{');
    emit_string(out, "game_id", l->id);
    emit_string(out, "white", l->game.sides[WHITE]->traits[NAME]);
    emit_string(out, "black", l->game.sides[BLACK]->traits[NAME]);
    emit_choice(out, "winner", "black|draw|white", (int)(2 * l->game.points));
    emit_string(out, "termination", *l->termination ? l->termination : NULL);
    emit_long(out, "moves", CEIL_DIV(l->plies, 2));
    emit_long(out, "illegal_moves_white", l->illegal[WHITE]);
    emit_long(out, "illegal_moves_black", l->illegal[BLACK]);
    emit_string(out, "created_at", *l->created_at ? l->created_at : NULL);
}

static bool write_json(const struct game_entry *l, const struct record *record, const struct game *game,
                       const char *folder, struct error *err)
{
    struct str json = {0}, pgn = {0};
    char *path = xformat("api/game/%s.json", l->id);
    game_writer_write_pgn(json_root(&record->doc), game, 1, &pgn);
    emit_listing(l, &json);
    emit_string(&json, "pgn", pgn.data);
    emit_close(&json, '}');
    bool ok = file_write_in(folder, path, &json, err);
    free(path);
    str_free(&json);
    str_free(&pgn);
    return ok;
}

static const char *result_of(const struct game_entry *l)
{
    static const char *const results[] = {"0\u20131", "\u00bd\u2013\u00bd", "1\u20130"};
    return results[(int)(2 * l->game.points)];
}

bool game_pages_write_game(const struct game_entry *l, const struct record *record,
                           const struct game_record sides[2], const char *analysis, struct page_layout frame,
                           struct error *err)
{
    struct page texts = {0};
    struct json root = json_root(&record->doc);
    const char *heading = page_format(&texts, "%s against %s: %s", page_field(&texts, root, "white"),
                                      page_field(&texts, root, "black"), result_of(l));
    struct page *page =
        page_layout_begin(&frame, page_format(&texts, "game/%s.html", l->id), heading, replay_script());
    replay_show_game(record, sides, analysis, page);
    page_note(page,
              "The arrow keys step, Home and End jump, and F flips the board. Refused answers are red.");
    bool ok = page_layout_end(&frame, err) && write_json(l, record, &sides[WHITE].game, frame.folder, err);
    page_end(&texts);
    return ok;
}

static int by_date(const void *left, const void *right)
{
    const struct game_entry *a = left, *b = right;
    int order = strcmp(b->created_at, a->created_at);
    return order ? order : (a->place < b->place) - (a->place > b->place);
}

static void add_row(struct table *table, const struct game_entry *l, const char *const *labels,
                    struct page *page)
{
    char *ending = xstrdup(l->termination);
    for (char *c = ending; (c = strchr(c, '_'));)
        *c = ' ';
    table_add_cell(table,
                   (struct table_cell){result_of(l), .link = page_format(page, "game/%s.html", l->id)});
    for (enum color color = WHITE; color <= BLACK; color++) {
        const char *label = labels[l->game.sides[color]->index];
        table_add_cell(table, (struct table_cell){page_text(page, label), .key = label});
    }
    table_add(table, page_text(page, ending), NULL);
    table_add(table, page_format(page, "%d", CEIL_DIV(l->plies, 2)), NULL);
    table_add(table, page_format(page, "%ld, %ld", l->illegal[WHITE], l->illegal[BLACK]), NULL);
    table_add(table,
              page_text(page, page_format(page, "%.*s", (int)strcspn(l->created_at, "T "), l->created_at)),
              NULL);
    free(ending);
}

void game_pages_show(struct game_pages *library, const struct leaderboard *board, struct page *page)
{
    static const char *const headers[] = {"Game", "White", "Black", "Ending", "Moves", "Illegal", "Date"};
    const char *labels[MAX_RATED_PLAYERS];
    struct table table = {.columns = LENGTH(headers)};
    for (int i = 0; i < board->count; i++)
        labels[board->rows[i].contestant->index] = board->rows[i].label;
    if (library->count)
        qsort(library->listings, library->count, sizeof *library->listings, by_date);
    for (int i = 0; i < LENGTH(headers); i++)
        table_add(&table, headers[i], NULL);
    for (size_t i = 0; i < library->count; i++)
        add_row(&table, &library->listings[i], labels, page);
    str_puts(page->out, "<div id=\"pager\" hidden><select id=\"model\" aria-label=\"Player\"></select>"
                        "<button id=\"newer\">Newer</button><span id=\"place\"></span>"
                        "<button id=\"older\">Older</button></div>\n");
    page_box(page, "library");
    table_write(&table, page);
    page_end_box(page);
    page_note(page, "A result leads to its game. Illegal answers are White's, then Black's.");
}

void game_pages_emit(const struct game_pages *library, struct str *out)
{
    emit_open(out, NULL, '[');
    for (size_t i = 0; i < library->count; i++) {
        emit_listing(&library->listings[i], out);
        emit_close(out, '}');
    }
    emit_close(out, ']');
}
