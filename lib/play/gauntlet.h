/* One player against a list of opponents, and against rungs of the ladder. */
#pragma once

#include "play/arena_rules.h"
#include "players/spec.h"
#include "stream/filter.h"

#define LADDER_WORDS "auto|all"
enum ladder { LADDER_NONE = -1, LADDER_AUTO, LADDER_ALL };

struct gauntlet_settings {
    struct player_settings player;
    const char *player_spec;
    struct string_list opponent_specs;
    int ladder, rules;
    long games;     /* an opponent; 0 for the usual number */
    long max_plies; /* 0 for the rules' own */
    long batch_size;
    const char *openings, *pgn, *shard_spec;

    /* From gauntlet_read_specs. */
    struct player_settings *opponents;
    int opponent_count; /* those named, and then the ladder's */
    bool human;
    long shard, shards; /* from 1 */
};

/* A failure is a mistake in the options. */
bool gauntlet_read_specs(struct gauntlet_settings *settings, struct error *err);

/* Writes a record a game, and emits the manifest's facts. */
bool gauntlet_run(struct gauntlet_settings *settings, struct filter *filter, struct error *err);
void gauntlet_settings_free(struct gauntlet_settings *settings);
