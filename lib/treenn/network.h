/* A TreeNN from the inside: its layers, and the passes over a wiring. */
#pragma once

#include "treenn/dense.h"
#include "treenn/message_graph.h"
#include "treenn/treenn.h"

#define TREENN_WEIGHTS "model.safetensors"

enum { DEFAULT_PASS_STATES = 65536 };

// clang-format off
enum layer {
    EMBED_HIDDEN, EMBED_OUT, SLOT, QUERY, KEY_VALUE, UPWARD, DOWNWARD, GRU_MESSAGE, GRU_STATE,
    HEAD_PARENT, HEAD_SLOT, HEAD_OUT, LAYERS
};
// clang-format on

/* What a phase keeps on the device, for N states that hear M messages, of which A come from E sources among
 * S. A state's width is d and a message's m. A name with a d before it is that gradient, if the network
 * learns. */
struct phase_memory {
    struct mat old, first, sources, receivers; /* the wiring's lists */
    struct mat states, dstates, before;        /* (N,d); the last are the old states */
    struct mat gates_of_state;                 /* (N,3d), which their gradient then replaces */
    struct mat gates_of_message;               /* (M,3d), likewise */
    struct mat heard, dheard;     /* (A,m): the attention's result; or (A,d), the parent's state */
    struct mat message, dmessage; /* (A,m) */

    /* Upward only, where each state has its own message. */
    struct mat query, dquery;   /* (A,m) */
    struct mat table, dtable;   /* (S,2m): keys and values */
    struct mat shares, dshares; /* (heads, E) */
};

struct pass_memory {
    struct mat ones;                      /* a column as long as any phase, and as the outputs */
    struct mat features, hidden, dhidden; /* of phase 0 */
    struct mat slots, dslots;             /* (slots, d) */
    struct mat slot_table, dslot_table;   /* (slots, 2m) */
    struct phase_memory phases[MAX_PHASES];
    struct mat output_rows, outputs; /* (outputs, d) */
};

struct treenn {
    struct backend *be;
    struct treenn_config shape;
    struct fingerprint id;
    bool learns;
    enum dtype precision; /* of most products; F32 at first */
    size_t memory_limit;  /* of the back end's allocations; 0 for what is free */

    struct parameters parameters;
    struct dense layers[LAYERS];
    struct mat waves; /* (MAX_SLOTS, d): the sines and cosines of each slot */
    struct arena fixed, growing;

    struct message_graph graph;
    struct pass_memory pass;

    /* Of the last treenn_encode. */
    struct tree_at_step *tree_steps;
    size_t tree_step_capacity;
    int tree_step_count;
    struct arena encodings;
};

/* With the weights zero; and then with PyTorch's first ones. */
struct treenn *treenn_create(struct treenn_config shape, struct backend *be, bool learns, struct error *err);
void treenn_initialise(struct treenn *net, uint64_t seed);

/* Rewinds an arena to be laid out again, in at least so many bytes. What it held is lost. */
bool treenn_make_room(struct treenn *net, struct arena *arena, size_t bytes, struct error *err);

/* Finishes the wiring, and computes pass.outputs and pass.slots. */
bool message_passing_forward(struct treenn *net, struct error *err);

/* Adds to the parameters' gradient, given those of the outputs and, if anything else has read them, of the
 * slots. It uses up the pass. */
void message_passing_backward(struct treenn *net, struct mat doutputs, struct mat dslots);
