#include "player/spec.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "player/human.h"
#include "player/rung.h"
#include "player/simple.h"

#define KIND_WORDS "random|material|stockfish|model|uci|rung|human"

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
    if (!strcasecmp(word, "api"))
        return fail(err, "%s: players are not supported", word);
    return index >= 0 ||
           fail(
               err,
               "a player is random, material, stockfish, rung:PERCENT, uci:PATH, model:NAME or human, not '%s'",
               word);
}

static bool set_for_engine(struct engine_settings *e, const char *key, const char *value, struct error *err)
{
    const struct option keys[] = {
        OPT_LONG("elo", &e->elo, 1, 100000, ""),        OPT_LONG("nodes", &e->nodes, 1, OPTION_HUGE, ""),
        OPT_LONG("depth", &e->depth, 1, 250, ""),       OPT_LONG("movetime", &e->movetime_ms, 1, 1e9, ""),
        OPT_DOUBLE("clock", &e->clock, 0.001, 1e6, ""), OPT_DOUBLE("increment", &e->increment, 0, 1e6, ""),
        OPT_LIST("option.NAME", &e->options, "", ""),   OPT_END};
    if (!strncasecmp(key, "option.", strlen("option.")))
        return option_set(keys, "option.NAME", key + strlen("option."), err) &&
               option_set(keys, "option.NAME", value, err);
    if (!strcmp(key, "skill"))
        return set_for_engine(e, "option.Skill Level", value, err);
    if (!strcmp(key, "elo") && !strcasecmp(value, "min")) {
        e->elo = ELO_MIN;
        return true;
    }
    return option_set(keys, key, value, err);
}

static bool set(struct player_settings *s, const char *key, const char *value, struct error *err)
{
    const struct option keys[] = {OPT_STRING("adapter", &s->model.adapter, "", ""),
                                  OPT_CHOICE("selection", &s->model.selection, SELECTION_WORDS, ""),
                                  OPT_CHOICE("context", &s->model.context, CONTEXT_WORDS, ""),
                                  OPT_STRING("revision", &s->model.revision, "", ""),
                                  OPT_CHAT(&s->model.chat),
                                  OPT_SAMPLING(&s->model),
                                  OPT_SEED(&s->model.seed),
                                  OPT_STRING("name", &s->name, "", ""),
                                  OPT_DOUBLE("rating", &s->anchor.rating, -10000, 10000, ""),
                                  OPT_END};
    const struct option *common = keys + LENGTH(keys) - 3;
    s->anchor.rated |= !strcmp(key, "rating");
    if ((s->kind == PLAYER_STOCKFISH || s->kind == PLAYER_UCI) && choice_index("name|rating", key) < 0)
        return set_for_engine(&s->engine, key, value, err);
    return option_set(s->kind == PLAYER_MODEL ? keys : common, key, value, err);
}

/* What may stand first with no key. */
static bool set_subject(struct player_settings *s, const char *word, struct error *err)
{
    if (s->kind == PLAYER_MODEL)
        s->model.model = word;
    else if (s->kind == PLAYER_UCI)
        s->engine.path = word;
    else if (s->kind == PLAYER_RUNG)
        return option_set((struct option[]){OPT_LONG("rung", &s->rung, 0, 100, ""), OPT_END}, "rung", word,
                          err);
    else
        return fail(err, "'%s' is not KEY=VALUE", word);
    return true;
}

static bool read_items(char *rest, struct player_settings *settings, struct error *err)
{
    for (bool first = true; rest; first = false) {
        char *value = strsep(&rest, ","), *key = trim(strsep(&value, "="));
        if (value ? !set(settings, key, trim(value), err)
                  : *key &&
                        !(first ? set_subject(settings, key, err) : fail(err, "'%s' is not KEY=VALUE", key)))
            return false;
    }
    return true;
}

static bool is_complete(const struct player_settings *s, struct error *err)
{
    if (s->kind == PLAYER_MODEL && !s->model.model && !s->model.adapter)
        return fail(err, "needs a model's name or adapter=DIR");
    if (s->kind != PLAYER_MODEL && (s->model.chat || s->model.temperature || s->model.top_k))
        return fail(err, "--chat, --temperature and --top-k are for models");
    if (s->model.top_k && !s->model.temperature)
        return fail(err, "top-k needs a temperature above 0");
    if (s->kind == PLAYER_UCI && !s->engine.path)
        return fail(err, "needs the engine's path");
    if (s->kind == PLAYER_RUNG && s->rung < 0)
        return fail(err, "needs its percentage of random moves");
    return s->engine.clock || !s->engine.increment || fail(err, "an increment needs a clock");
}

bool player_spec_read(const char *spec, struct player_settings *settings, struct error *err)
{
    char *rest = settings->words = xstrdup(spec);
    settings->rung = -1;
    return (read_kind(trim(strsep(&rest, ":,")), &settings->kind, err) && read_items(rest, settings, err) &&
            is_complete(settings, err)) ||
           fail_in(err, "player '%s'", spec);
}

bool player_choose(const char *spec, struct player_settings *settings, struct error *err)
{
    const struct model_settings *model = &settings->model;
    bool names_model = model->model || model->adapter;
    if (!spec && !names_model)
        return fail(err, "who is to move? Give --model, --adapter or --player");
    return player_spec_read(spec ? spec : "model", settings, err) &&
           (settings->kind == PLAYER_MODEL || !(names_model || model->scores) ||
            fail(err, "--model, --adapter and --scores are for models, and the player is '%s'", spec));
}

void player_settings_free(struct player_settings *settings)
{
    free(settings->engine.options.items);
    free(settings->words);
}

static struct player *open_kind(struct player_settings *s, struct error *err)
{
    switch (s->kind) {
    case PLAYER_RANDOM:
        return random_player_open(s->seed);
    case PLAYER_MATERIAL:
        return material_player_open(s->seed);
    case PLAYER_STOCKFISH:
    case PLAYER_UCI:
        return engine_player_open(&s->stockfish, s->engine, s->seed, s->jobs, err);
    case PLAYER_RUNG:
        return rung_player_open(&s->stockfish, s->rung, s->seed, s->jobs, err);
    case PLAYER_HUMAN:
        return human_player_open();
    default:
        s->model.jobs = s->jobs;
        s->model.seed = s->model.seed < 0 ? s->seed : s->model.seed;
        return model_player_open(&s->model, err);
    }
}

struct player *player_open(struct player_settings *settings, struct error *err)
{
    struct player *player = open_kind(settings, err);
    if (!player)
        return NULL;
    /* In the name, the label goes wherever a result does. */
    char *name = xformat("%s%s", settings->name ? settings->name : player->name,
                         player->assisted ? " (assisted)" : "");
    free(player->name);
    player->name = name;
    if (settings->anchor.rated)
        player->anchor = settings->anchor;
    return player;
}
