/* A client for a model behind an OpenAI-compatible API. A call sends one prompt, retries it if need be, and
 * keeps within the budget. Workers may make calls at the same time.
 *
 * These failures are retried:
 *   - Status 408, 409, 429, 5xx except 501, and 402 with Retry-After.
 *   - A timeout, a silent stream, or a failed connection.
 *   - Status 200 with an error outside the choices, or with an error in the choice that has one of those
 *     codes or is about the network.
 *   - A reply that breaks off, has the finish_reason "error", or is not JSON.
 *   - A finished reply that the caller's `is_answer` rejects.
 * Any other status or error fails at once, as does a line over 8 MiB or content over 1 MiB. A reply that the
 * user's token limit or a content filter ends is an answer, and is not retried.
 *
 * The backoff doubles up to 300 seconds. Retry-After delays all of the client's workers, and the client gives
 * up if that delay is over an hour. */
#pragma once

#include "api/completion.h"
#include "api/settings.h"

enum call_outcome {
    CALL_ANSWERED,
    CALL_FAILED, /* a later call may still succeed */
    CALL_DENIED, /* later calls would fail too: a bad key, no credit, a long Retry-After or an unknown cost */
    CALL_OVER_BUDGET,
};

struct call {
    const char *player; /* the name under which the journal records the charges */
    const char *prompt;
    double temperature; /* 0 for greedy decoding; left out for a model that reasons, or that refuses 0 */
    long top_k;         /* 0 for none; Ollama ignores it */
    long limit;         /* on the reply's tokens; 0 for none */

    /* Callbacks, which get `context`. The call soon fails once is_wanted returns false. A reply is retried if
     * is_answer returns false. */
    void *context;
    bool (*is_wanted)(void *context);
    bool (*is_answer)(void *context, const struct completion *completion);

    /* Results, which the caller zeroes. `usage` and `charged` are totals over all tries. */
    const struct str *content; /* valid until this worker's next call */
    enum finish finish;
    struct usage usage;
    double charged; /* dollars counted against the budget: the cost, or an estimate if the cost is unknown */
};

struct api_client;

/* Checks the URL, key and settings, and sends nothing. Fills in the defaults of `settings` that depend on the
 * host. The settings must outlive the client. */
struct api_client *api_client_open(struct api_settings *settings, struct error *err);
void api_client_close(struct api_client *client);

/* Blocks until the call is answered or given up. `worker` is below settings->requests, and no two concurrent
 * calls may share a worker. Any outcome but CALL_ANSWERED sets `err`. */
enum call_outcome api_client_call(struct api_client *client, int worker, struct call *call,
                                  struct error *err);

/* True if the settings, and the replies so far, show that requests cost nothing. */
bool api_client_is_free(struct api_client *client);

/* The base URL, without an endpoint's path. */
const char *api_client_url(const struct api_client *client);

/* Emits the totals of requests, tokens and cost into the JSON object that is open in `facts`. */
void api_client_emit_facts(struct api_client *client, struct str *facts);
