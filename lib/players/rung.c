#include "players/rung.h"

#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/version_check.h"
#include "stream/input.h"

enum { LADDER_VERSION = 1 };

const int ladder_rungs[LADDER_RUNGS] = {100, 80, 60, 45, 30, 20, 10, 5, 0};

/* Gives the player the line's rating, if the line is for this rung and this engine. */
static bool read_ladder_line(struct json line, struct player *player, int percent, struct error *err)
{
    long version, rung;
    double rating;
    if (json_long(json_get(line, "ladder_version"), &version) &&
        !version_check("ladder_version", version, LADDER_VERSION, err))
        return false;
    if (json_type(json_get(line, "engine")) != JSON_STRING || !json_long(json_get(line, "rung"), &rung) ||
        !json_double(json_get(line, "rating"), &rating))
        return fail(err, "a rung needs engine, rung and rating");
    if (rung == percent && json_equals(json_get(line, "engine"), engine_player_name(player))) {
        player->anchor.rated = player->anchor.extrapolated = true;
        player->anchor.rating = rating;
    }
    return true;
}

static bool load_rating(struct player *player, int percent, struct error *err)
{
    const char *override = getenv("CHESSPIPE_LADDER");
    char *path = override && *override ? xstrdup(override) : path_in_installation("data/ladder.jsonl");
    struct input *in = input_open(path, err);
    struct json_doc doc = {0};
    struct str line = {0};
    while (in && !err->failed && input_line(in, &line, err))
        if (*trim(line.data) && !(json_parse(&doc, line.data, strlen(line.data), err) &&
                                  read_ladder_line(json_root(&doc), player, percent, err)))
            error_prefix(err, "%s:%ld", path, input_line_number(in));
    if (!err->failed && !player->anchor.rated)
        note("%s has no rating with %s in %s; `make ladder`, or `chesspipe ladder`, calibrates the rungs",
             player->name, engine_player_name(player), path);
    str_free(&line);
    json_free(&doc);
    input_close(in);
    free(path);
    return !err->failed;
}

/* At its lowest UCI_Elo, Stockfish picks its move at depth 1 however long it then searches, so a rung
 * searches to depth 1 only. The hash table is 1 MB, because clearing a larger table would take longer than
 * the search. */
struct player *rung_player_open(const struct stockfish_settings *stockfish, int percent, long seed, int jobs,
                                struct error *err)
{
    const struct engine_settings settings = {.elo = ELO_MIN,
                                             .depth = 1,
                                             .options = {(const char *[]){"Hash", "1"}, 2},
                                             .random_share = percent / 100.0};
    struct player *player = engine_player_open(stockfish, settings, seed, jobs, err);
    if (player) {
        free(player->name);
        player->name = xformat("rung:%d", percent);
    }
    if (!player || !percent || load_rating(player, percent, err))
        return player;
    player_close(player);
    return NULL;
}
