#include "player/spec.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "player/simple.h"

#define KIND_WORDS "random|material|stockfish|model"

static char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    return text;
}

static bool read_kind(const char *word, enum player_kind *kind, struct error *err)
{
    int index = choice_index(KIND_WORDS, word);
    *kind = MAX(index, 0);
    if (choice_index("uci|api", word) >= 0)
        return fail(err, "%s: players are not supported", word);
    return index >= 0 || fail(err, "a player is random, material, stockfish or model:NAME, not '%s'", word);
}

static bool set(struct player_settings *s, const char *key, const char *value, struct error *err)
{
    const struct option name = OPT_STRING("name", &s->name, "", "");
    const struct option keys[][5] = {
        [PLAYER_RANDOM] = {name},
        [PLAYER_MATERIAL] = {name},
        [PLAYER_STOCKFISH] = {name, OPT_LONG("elo", &s->strength.elo, 1, 100000, ""),
                              OPT_LONG("nodes", &s->strength.nodes, 1, OPTION_HUGE, ""),
                              OPT_LONG("movetime", &s->strength.movetime_ms, 1, 1e9, "")},
        [PLAYER_MODEL] = {name, OPT_STRING("adapter", &s->model.adapter, "", ""),
                          OPT_CHOICE("selection", &s->model.selection, SELECTION_WORDS, ""),
                          OPT_STRING("revision", &s->model.revision, "", "")},
    };
    if (s->kind == PLAYER_STOCKFISH && !strcmp(key, "elo") && !strcasecmp(value, "min")) {
        s->strength.elo = ELO_MIN;
        return true;
    }
    return option_set(keys[s->kind], key, value, err);
}

static bool read_items(char *rest, struct player_settings *settings, struct error *err)
{
    for (bool first = true; rest; first = false) {
        char *value = strsep(&rest, ","), *key = trim(strsep(&value, "="));
        if (value) {
            if (!set(settings, key, trim(value), err))
                return false;
        } else if (*key && first && settings->kind == PLAYER_MODEL) {
            settings->model.model = key;
        } else if (*key) {
            return fail(err, "'%s' is not KEY=VALUE", key);
        }
    }
    return true;
}

bool player_spec_read(const char *spec, struct player_settings *settings, struct error *err)
{
    char *rest = settings->words = xstrdup(spec);
    const struct model_settings *model = &settings->model;
    return (read_kind(trim(strsep(&rest, ":,")), &settings->kind, err) && read_items(rest, settings, err) &&
            (settings->kind != PLAYER_MODEL || model->model || model->adapter ||
             fail(err, "needs a model's name or adapter=DIR"))) ||
           fail_in(err, "player '%s'", spec);
}

static struct player *open_kind(struct player_settings *settings, struct error *err)
{
    switch (settings->kind) {
    case PLAYER_RANDOM:
        return random_player_open(settings->seed);
    case PLAYER_MATERIAL:
        return material_player_open(settings->seed);
    case PLAYER_STOCKFISH:
        return engine_player_open(&settings->stockfish, settings->strength, settings->jobs, err);
    default:
        settings->model.jobs = settings->jobs;
        return model_player_open(&settings->model, err);
    }
}

struct player *player_open(struct player_settings *settings, struct error *err)
{
    struct player *player = open_kind(settings, err);
    if (player && settings->name) {
        free(player->name);
        player->name = xstrdup(settings->name);
    }
    return player;
}
