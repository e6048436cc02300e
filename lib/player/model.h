/* A language model as a player. */
#pragma once

#include "player/player.h"

#define SELECTION_WORDS "greedy|legal-rerank"
enum selection { SELECTION_GREEDY, SELECTION_LEGAL_RERANK };

/* A string that was not given is NULL. A choice is the index of its word, or -1. */
struct model_settings {
    const char *model, *revision; /* with no model, the adapter names its own */
    const char *adapter;
    const char *prompt; /* a file whose template replaces the saved one */
    long memory_limit;  /* bytes, or 0 */
    int selection;      /* SELECTION_WORDS */
    int device;         /* cpu|cuda */
    int precision;      /* fp32|bf16 */
    int loss;           /* chunked|dense */
    bool scores;        /* each reply carries the prompt and every legal move's log-probability */
    long max_new_tokens;
    long jobs; /* threads */
};

#define MODEL_DEFAULTS .selection = -1, .device = -1, .precision = -1, .loss = -1, .max_new_tokens = 8

/* The settings and their strings outlive the player. */
struct player *model_player_open(const struct model_settings *settings, struct error *err);
