/* A language model as a player. */
#pragma once

#include "compute/backend.h"
#include "model/chat_template.h"
#include "player/player.h"
#include "text/prompt.h"

#define SELECTION_WORDS "greedy|legal-rerank|retry|retry-with-legal-list"
enum selection { SELECTION_GREEDY, SELECTION_LEGAL_RERANK, SELECTION_RETRY, SELECTION_RETRY_WITH_LIST };

#define CONTEXT_WORDS "fen|fen-pgn|arena"
enum context { CONTEXT_FEN, CONTEXT_FEN_PGN, CONTEXT_ARENA };

#define EXTRACTION_WORDS "first-word|lenient"
enum extraction { EXTRACTION_FIRST_WORD, EXTRACTION_LENIENT };

/* A string that was not given is NULL. A choice is the index of its word, or -1. */
struct model_settings {
    const char *model, *revision; /* with no model, the adapter names its own */
    const char *adapter;
    const char *prompt;    /* a file whose template replaces the saved one */
    long memory_limit;     /* bytes, or 0 */
    int selection;         /* SELECTION_WORDS */
    int context;           /* CONTEXT_WORDS */
    int extraction;        /* EXTRACTION_WORDS */
    bool arena_by_default; /* a model with no prompt of its own has the context arena */
    bool in_games;         /* a board model then picks among the legal moves, unless a selection is given */
    int device;            /* cpu|cuda */
    int precision;         /* fp32|bf16 */
    int loss;              /* chunked|dense */
    bool scores;           /* each reply carries the prompt and every legal move's log-probability */
    bool chat;             /* the prompt goes in the model's chat template */
    double temperature;    /* with the next two, as struct sampling has them */
    long top_k, seed;
    long max_new_tokens; /* 0 for the usual number */
    long max_attempts;   /* of the selections that retry */
    long strikes;        /* illegal answers in a whole game that forfeit it; 0 to go by the selection */
    long jobs;           /* threads */
};

enum { BARE_MOVE_TOKENS = 8, PROSE_TOKENS = 256 }; /* the usual limits on an answer */

#define MODEL_DEFAULTS                                                                        \
    .selection = -1, .extraction = -1, .device = -1, .precision = -1, .loss = -1, .seed = -1, \
    .max_attempts = 3

// clang-format off
#define OPT_MODEL_PLAYER(s) \
    OPT_MODEL(&(s)->model), \
    OPT_STRING("adapter", &(s)->adapter, "NAME", "a LoRA adapter, local or on the hub; it names its base"), \
    OPT_REVISION(&(s)->revision), \
    OPT_PROMPT(&(s)->prompt), \
    OPT_CHAT(&(s)->chat), \
    OPT_MODEL_RUN(s), \
    OPT_SIZE("memory-limit", &(s)->memory_limit, "the most memory to plan for, such as 4G")
#define OPT_MODEL_RUN(s) \
    OPT_LONG("max-new-tokens", &(s)->max_new_tokens, 1, 4096, "the most that the model may write (default: 8; with --chat, 256)"), \
    OPT_CHOICE("device", &(s)->device, DEVICE_WORDS, "where the model runs"), \
    OPT_CHOICE("precision", &(s)->precision, PRECISION_WORDS, "of the arithmetic (default: the faster that keeps the weights)")
#define OPT_MODEL_IN_GAMES(s) \
    OPT_CHOICE("context", &(s)->context, CONTEXT_WORDS, "what a model is shown: the game's moves too, or the arena's prompt"), \
    OPT_LONG("max-attempts", &(s)->max_attempts, 1, 100, "for a move, under the selections that retry")
#define OPT_EXTRACTION(s) \
    OPT_CHOICE("extraction", &(s)->extraction, EXTRACTION_WORDS, \
               "where a model's move is looked for: in its first word, or anywhere")
#define OPT_SAMPLING(s) \
    OPT_DOUBLE("temperature", &(s)->temperature, 0, 1000, \
               "above 0, a model draws each token, or under legal-rerank its move"), \
    OPT_LONG("top-k", &(s)->top_k, 0, 1e9, "draw among the N likeliest only; 0 for all")
// clang-format on

/* The settings' strings outlive the player. */
struct player *model_player_open(const struct model_settings *settings, struct error *err);
