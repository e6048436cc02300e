/* A model behind an OpenAI-compatible API: requests, their retries, and what they cost. docs/api.md has the
 * table of failures. Each worker may call it while the others do. */
#pragma once

#include "api/completion.h"
#include "api/settings.h"

enum call_outcome {
    CALL_ANSWERED,
    CALL_FAILED,
    CALL_DENIED, /* the key, its credit, its quota or an unknown cost: no later call will fare better */
    CALL_OVER_BUDGET,
};

struct call {
    const char *player, *prompt; /* the first names its charges in the journal */
    double temperature;          /* 0 for the likeliest answer, where the model allows that */
    long top_k, limit;           /* 0 for none */

    void *context;
    bool (*is_wanted)(void *context); /* once it is not, the call soon fails */
    bool (*is_answer)(void *context, const struct completion *completion); /* else it is tried again */

    /* Filled in. The tokens and the cost are those of all its tries. */
    const struct str *content; /* borrowed until the worker's next call */
    enum finish finish;
    struct usage usage;
    double charged; /* to the budget: the cost, or an estimate where that is unknown */
};

struct api_client;

/* It sends nothing yet. The settings outlive the service, which settles their dialect. */
struct api_client *api_client_open(struct api_settings *settings, struct error *err);
void api_client_close(struct api_client *service);

enum call_outcome api_client_call(struct api_client *service, int worker, struct call *call,
                                  struct error *err);

bool api_client_is_free(struct api_client *service); /* for all that is known so far */
const char *api_client_url(const struct api_client *service);
void api_client_emit_facts(struct api_client *service, struct str *facts); /* into an open object */
