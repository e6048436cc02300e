#include "player/rung.h"

#include <string.h>

#include "base/embed.h"
#include "base/json.h"
#include "base/memory.h"

EMBED(ladder_lines, "data/ladder.jsonl");

struct rung {
    char engine[128];
    long percent;
    double rating;
};

static int read_ladder(struct rung rungs[static MOST_RUNGS])
{
    struct json_doc doc = {0};
    int count = 0;
    for (const char *line = ladder_lines, *end; count < MOST_RUNGS && (end = strchr(line, '\n'));
         line = end + 1) {
        struct rung *r = &rungs[count];
        count += json_parse(&doc, line, end - line, &(struct error){0}) &&
                 json_chars(json_get(json_root(&doc), "engine"), r->engine, sizeof r->engine) &&
                 json_long(json_get(json_root(&doc), "rung"), &r->percent) &&
                 json_double(json_get(json_root(&doc), "rating"), &r->rating);
    }
    json_free(&doc);
    return count;
}

int ladder_rungs(int percents[static MOST_RUNGS])
{
    struct rung rungs[MOST_RUNGS];
    int count = read_ladder(rungs);
    for (int i = 0; i < count; i++)
        percents[i] = (int)rungs[i].percent;
    return count;
}

static void rate(struct player *player, int percent)
{
    struct rung rungs[MOST_RUNGS];
    for (int i = 0, count = read_ladder(rungs); i < count; i++)
        if (rungs[i].percent == percent && !strcmp(rungs[i].engine, engine_player_name(player)))
            player->anchor.rated = player->anchor.extrapolated = true,
            player->anchor.rating = rungs[i].rating;
    if (!player->anchor.rated)
        note("%s has no rating with %s; `make ladder` calibrates the rungs", player->name,
             engine_player_name(player));
}

/* At its lowest UCI_Elo Stockfish picks its move at depth 1, however long it then searches. So a rung stops
 * there, and needs no hash to speak of, whose clearing would take longer than the search. */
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
    if (player && percent)
        rate(player, percent);
    return player;
}
