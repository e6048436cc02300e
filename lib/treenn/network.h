/* The internals of the tree network (treenn/treenn.h): its layers, its buffers, and the forward and backward
 * passes over a message graph. network.c creates, loads and saves a network, message_passing.c runs the
 * passes, and encode.c implements treenn_encode.
 *
 * d is the width of a state, m the width of a message, and h the hidden width. */
#pragma once

#include "treenn/dense.h"
#include "treenn/message_graph.h"
#include "treenn/treenn.h"

#define TREENN_WEIGHTS "model.safetensors"

enum { DEFAULT_PASS_STATES = 65536 }; /* a pass takes no more trees once its graph has this many states */

/* The linear layers, with their inputs -> outputs. Their order is that of the random initialisation. */
enum layer {
    EMBED_HIDDEN, /* features -> h */
    EMBED_OUT,    /* h -> d */
    SLOT,         /* d -> d: from a slot's sinusoidal encoding to its embedding */
    QUERY,        /* d -> m: from the parent's previous state */
    KEY_VALUE,    /* d -> 2m: from a child's state plus its slot's embedding */
    UPWARD,       /* m -> m: from the attention's output to the upward message */
    DOWNWARD,     /* d -> m: from the parent's state to the downward message */
    GRU_MESSAGE,  /* m -> 3d: the `ih` weights of PyTorch's GRUCell */
    GRU_STATE,    /* d -> 3d: its `hh` weights */
    HEAD_PARENT,  /* d -> h: this layer and the next two are the pretraining head (treenn/wdl_head.h) */
    HEAD_SLOT,    /* d -> h */
    HEAD_OUT,     /* h -> 3 */
    LAYERS
};

/* One phase's buffers on the back end. The phase has N states and M messages. A of the messages are nonzero,
 * and they have E sources in all, among the S states of the source phase. A buffer named dX is the gradient
 * of X, and is absent unless the network has gradients. Phase 0 has only states and dstates. */
struct phase_memory {
    struct mat previous_rows, first, sources, receivers; /* I32 copies of struct graph_phase's lists */

    struct mat states, dstates;       /* (N,d) */
    struct mat previous;              /* (N,d): the GRU's input states, gathered from the previous phase */
    struct mat state_gates;           /* (N,3d); the backward pass overwrites it with its gradient */
    struct mat message_gates;         /* (M,3d); the backward pass overwrites it with its gradient */
    struct mat aggregate, daggregate; /* upward (A,m): the attention's output; downward (A,d): the parent */
    struct mat message, dmessage;     /* (A,m) */

    /* Upward phases only. Each state has a message of its own there, so N = M. */
    struct mat query, dquery;         /* (A,m) */
    struct mat kv, dkv;               /* (S,2m): each source state's key and value */
    struct mat attention, dattention; /* (heads,E): the attention weights */
};

/* All the buffers of one pass. */
struct pass_memory {
    struct mat ones;              /* a column of ones, long enough for every dense_backward */
    struct mat features;          /* (states of phase 0, treenn_feature_count) */
    struct mat hidden, dhidden;   /* (states of phase 0, h): inside the embedding MLP */
    struct mat slots, dslots;     /* (slots,d): the slot embeddings */
    struct mat slot_kv, dslot_kv; /* (slots,2m): what a slot adds to a child's key and value */
    struct phase_memory phases[MAX_PHASES];
    struct mat output_rows; /* (1,outputs) I32: rows of the last phase */
    struct mat outputs;     /* (outputs,d) */
};

struct treenn {
    struct backend *be; /* borrowed */
    struct treenn_config config;
    struct fingerprint id;
    bool has_gradients;
    enum dtype precision; /* of most matrix products; F32 unless pretraining changes it */
    size_t memory_limit;  /* in bytes, for all of the back end's allocations; 0 for the free memory */

    struct parameters parameters;
    struct dense layers[LAYERS];
    struct mat slot_encodings; /* (MAX_SLOTS,d): fixed sinusoidal encodings, sines and then cosines */
    struct arena weight_arena; /* holds the parameters and slot_encodings */
    struct arena pass_arena;   /* holds `pass`, and grows to fit the largest pass */

    struct message_graph graph;
    struct pass_memory pass;

    /* The input and the result of the last treenn_encode. */
    struct tree_at_step *tree_steps;
    size_t tree_step_capacity;
    int tree_step_count;
    struct arena encoding_arena;
};

/* Creates a network whose weights are zero. Returns NULL after setting err. */
struct treenn *treenn_create(struct treenn_config config, struct backend *be, bool has_gradients,
                             struct error *err);

/* Gives every layer random weights, from PyTorch's default distribution. */
void treenn_initialise(struct treenn *net, uint64_t seed);

/* Empties an arena, and makes sure that it can hold `bytes`. Fails if that would exceed the memory limit. */
bool treenn_reserve(struct treenn *net, struct arena *arena, size_t bytes, struct error *err);

/* Finishes net->graph and runs the forward pass over it. The results are pass.outputs and pass.slots. */
bool message_passing_forward(struct treenn *net, struct error *err);

/* Adds to the parameters' gradient, given doutputs (outputs,d). If the caller also used pass.slots, it gives
 * that gradient as dslots (slots,d), and otherwise NO_MAT. The forward pass's buffers are overwritten, so
 * call this at most once for each forward pass. */
void message_passing_backward(struct treenn *net, struct mat doutputs, struct mat dslots);
