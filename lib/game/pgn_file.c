#include "game/pgn_file.h"

#include <search.h>
#include <string.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/options.h"
#include "game/game_writer.h"

#define OTHER_TAGS \
    "Site|Date|Round|White|Black|Result|WhiteElo|BlackElo|SetUp|FEN|Termination|Ending|OpeningId"
#define MOVETEXT_CHARACTERS "abcdefghKQRBNOx0123456789=+#./*- \n"

static int by_id(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void add_unexpected(struct pgn_file *file, const char *id)
{
    char *copy = xstrdup(id);
    if (find_or_insert(&file->unexpected, copy, by_id) != copy)
        free(copy);
}

/* Collects the GameId tags, and checks that the file has the layout of game_writer_write_pgn. Returns the
 * number of the first line that does not, or 0. */
static long read_ids(struct pgn_file *file, FILE *stream)
{
    enum { BETWEEN_GAMES, TAGS, TAGS_WITH_ID, MOVETEXT } state = BETWEEN_GAMES;
    struct fingerprint id;
    struct str line = {0};
    long number = 0;
    bool ours = true;
    while (ours && getline(&line.data, &line.capacity, stream) > 0) {
        number++;
        if (state == BETWEEN_GAMES) {
            ours = !strcmp(line.data, "[Event \"chesspipe\"]\n");
            state = TAGS;
        } else if (*line.data == '\n') {
            ours = state != TAGS;
            state = state == MOVETEXT ? BETWEEN_GAMES : MOVETEXT;
        } else if (state == MOVETEXT) {
            ours = *line.data && !line.data[strspn(line.data, MOVETEXT_CHARACTERS)];
        } else if (sscanf(line.data, "[GameId \"%12[0-9a-f]", id.hex) == 1) {
            add_unexpected(file, id.hex);
            state = TAGS_WITH_ID;
        } else {
            char tag[16];
            ours = sscanf(line.data, "[%15[A-Za-z] ", tag) == 1 && choice_index(OTHER_TAGS, tag) >= 0;
        }
    }
    str_free(&line);
    return ours && state != TAGS ? 0 : number;
}

bool pgn_file_open(struct pgn_file *file, struct error *err)
{
    if (!file->path || !file_has_content(file->path))
        return true;
    FILE *stream = fopen(file->path, "re");
    if (!stream)
        return fail(err, "%s: %m", file->path);
    long bad_line = read_ids(file, stream);
    bool ok = !ferror(stream) || fail(err, "%s: %m", file->path);
    fclose(stream);
    return ok &&
           (!bad_line || fail(err, "%s:%ld: %s did not write this, and would replace it; give another --pgn",
                              file->path, bad_line, program_name));
}

bool pgn_file_has_unexpected(const struct pgn_file *file)
{
    return file->unexpected;
}

void pgn_file_expect(struct pgn_file *file, const char *game_id)
{
    char **found = tfind(game_id, &file->unexpected, by_id), *id = found ? *found : NULL;
    if (id)
        tdelete(game_id, &file->unexpected, by_id);
    free(id);
}

bool pgn_file_check(const struct pgn_file *file, struct error *err)
{
    return !file->unexpected ||
           fail(err, "%s has games of another run, which would be lost; remove it, or give another --pgn",
                file->path);
}

bool pgn_file_add(struct pgn_file *file, struct json record, long round, struct error *err)
{
    return !file->path || game_writer_to_pgn(record, round, &file->text, err);
}

bool pgn_file_write(const struct pgn_file *file, struct error *err)
{
    return !file->path || file_write(file->path, file->text.data, file->text.length, err);
}

void pgn_file_free(struct pgn_file *file)
{
    tdestroy(file->unexpected, free);
    str_free(&file->text);
}
