/* The one interface of whatever chooses moves. Requests are submitted, collected as they finish, and can be
 * cancelled. A reply is raw text: player/extract.h finds the move in it, and players/spec.h makes players.
 * One thread uses a player at a time. */
#pragma once

#include "base/digest.h"
#include "base/sampling.h"
#include "base/str.h"
#include "chess/move_history.h"
#include "player/extract.h"

enum reply_status {
    REPLY_OK,      /* the player answered, well or badly */
    REPLY_REFUSED, /* it cannot take this request (a prompt too long), but can take others */
    REPLY_FAILED,  /* its engine or device failed; that says nothing of its chess */
    REPLY_RESIGNED,
};

/* Why an answer ended before the model had finished it. */
enum cut { CUT_NONE, CUT_AT_LIMIT, CUT_BY_FILTER };

struct move_score {
    struct move move;
    double logprob;
};

struct reply {
    enum reply_status status;
    struct error error; /* the cause, unless REPLY_OK */
    struct str text;
    enum cut cut;
    bool is_prose; /* from a chat model, which talks before it moves and stops by itself */
    double latency_ms;
    long prompt_tokens, output_tokens; /* negative where the player counts none */
    bool evaluated;                    /* by an engine, which gave its best line this score: */
    int eval_cp;                       /* the mover's */
    long expansions;                   /* of a tree, if the player grew one; else 0 */

    /* From a service, even if it failed; else zeros. */
    struct api_cost {
        bool remote;
        double cost, charged; /* dollars: NAN if unknown; and what a budget counted */
        long reasoning_tokens;
    } api_cost;
    struct api_failure {
        const char *termination; /* of a game that this failure ends, with no result */
        bool lasting, for_money;
    } api_failure;

    /* From a model that was asked for scores: its prompt, and every legal move. Else score_count is 0. */
    struct str prompt;
    struct move_score scores[MAX_MOVES];
    int score_count;
};

/* An answer of this turn that was not a legal move. */
struct rejected_move {
    enum move_error error;
    struct move move; /* if it was a move at all */
};

/* The caller's, zeroed at first, and reusable. It is the player's from submit until collect or cancel. */
struct request {
    struct board board;         /* with a legal move */
    struct move_history recent; /* where there is no `game` */

    /* In a game; else zeros. */
    const struct game *game; /* which has reached `board` */
    int opening_plies;
    int rejections;
    struct rejected_move last_rejected;
    const char *previous_reply; /* with the player's last move of this game; or NULL */
    long clock_ms;              /* left, of the player's own clock if it has one */
    double deadline;            /* on clock_seconds(), for a player that can stop at any moment */
    uint64_t game_key;          /* tells it from other games that began alike */

    /* Zeros leave each of these to the player. Only models heed them. A draw depends on the seed, the
     * position, the ready prompt, the game and the refusals, and on nothing else: for another sample, change
     * the seed. */
    const char *prompt; /* a ready one, in place of the player's own; see `reads_prompts` */
    long max_new_tokens;
    struct sampling sampling; /* in place of the player's own, if the temperature is above 0 */

    struct reply reply;

    /* For a position that is asked again; else zeros. The simple players heed them. */
    int attempt;          /* the earlier answers, so that a random choice is made afresh */
    struct move rejected; /* a legal move that is not to be chosen, if there is another */

    /* Private. */
    bool lenient;
    struct request *next;
};

/* The move in the reply, found as its player's are. A reply that was cut off before it settled on a move is
 * MOVE_TRUNCATED or MOVE_FILTERED, which says nothing of the player's chess. */
enum move_error request_move(const struct request *request, struct move *move);

void request_free(struct request *request); /* what it holds, not the struct */

/* Each kind of player begins its own struct with this one. */
struct player {
    const struct player_ops *ops;
    char *name;                        /* for people; player_close frees it */
    struct fingerprint id;             /* of all that shapes its answers */
    const char *prompt_id, *selection; /* a model's; else NULL */
    int parallel;       /* how many requests it needs in order to keep busy; 0 if few will do */
    bool reads_prompts; /* false for engines, simple players, and a model with a saved or a given template
                         */

    bool assisted;                       /* its prompt lists the legal moves */
    bool lenient;                        /* its move is looked for in all of its reply */
    const char *kind, *vendor, *release; /* "stockfish", "api"...; the other two may be NULL */

    /* For games. */
    const char *context; /* a model's; else NULL */
    int attempts;        /* illegal answers that forfeit a game; 0 if any is a failure, as an engine's is */
    int strikes;         /* if not 0, so many in a whole game forfeit it instead */
    bool threaded;       /* it thinks from submit on, not only within collect */
    bool (*has_reply)(struct player *player); /* a service's, which other games do not wait for; else NULL */
    int api_failures;                         /* its games in a row that it cut short */
    struct error last_api_failure;            /* why the last of those ended */
    long clock_ms, increment_ms;              /* 0 for no clock */
    struct anchor {
        bool rated, extrapolated;
        double rating;
        char scale[64]; /* "lichess-classical", "stockfish-15.1"; empty if none was declared */
    } anchor;
};

/* Names the scale in one spelling: lower case, with hyphens for spaces. */
void anchor_set_scale(struct anchor *anchor, const char *name);

struct player_ops {
    void (*submit)(struct player *player, struct request *request);
    struct request *(*collect)(struct player *player);
    void (*cancel)(struct player *player, struct request *request);
    void (*emit_facts)(struct player *player, struct str *facts); /* may be NULL */
    void (*close)(struct player *player);                         /* frees all but the name, itself too */
};

/* Empties the reply, and returns at once. */
void player_submit(struct player *player, struct request *request);

/* Waits for a request to finish, in any order. NULL if none is outstanding. */
struct request *player_collect(struct player *player);

/* Takes a request back, if it is outstanding. It will not be collected, and its reply means nothing. */
void player_cancel(struct player *player, struct request *request);

/* For the manifest: emits `player`, then the kind's own objects (`engine`, `model`...), into an open object.
 */
void player_emit_facts(struct player *player, struct str *facts);

void player_close(struct player *player); /* which cancels whatever is outstanding */
