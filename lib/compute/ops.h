/* The table of operations that a back end fills. Each is a piece of mathematics, not a model's layer.
 *
 * Unless its comment says otherwise, an operation overwrites its outputs, which come first; takes F32 and
 * BF16 matrices in any mixture and computes in FP32; allocates nothing; and gives the same bits whatever the
 * number of threads. A list is a matrix of one row. Operations run in order, and only download waits. */
#pragma once

#include "base/error.h"
#include "compute/mat.h"

struct backend;

struct mat_copy {
    struct mat to, from;
};

struct product {
    struct mat a, b; /* (M,K) and (K,N); either may be transposed */
};

/* Turns elements i and i + D/2 of each head of row n by the angle whose cosine and sine are in the same two
 * places of turns[position[n]]. With a weight, each head first goes through rmsnorm with its columns of that.
 */
struct rope_params {
    struct mat rope_table; /* (positions, D) */
    struct mat position;   /* (N) I32 */
    struct mat weight;     /* (heads * D), or absent */
    float epsilon;
};

/* Who sees whom in a pass of N queries over a forest of S slots. All are I32 lists.
 * Key j is visible to the query in slot i when begin[j] <= i < end[j]. */
enum { QUERY_BLOCK = 16 };
struct attention_mask {
    struct mat slot;       /* (N) of each query, ascending */
    struct mat begin, end; /* (S) */
    /* Queries [b * QUERY_BLOCK, ...) see no slots but keys[first_key[b]] up to keys[first_key[b + 1]]. */
    struct mat first_key, keys;
};

/* Zeroes a share `rate` of some elements, and divides the others by 1 - rate. Which ones is a function of the
 * seed, the site and the element (formulas.h), so a backward pass finds them again. */
struct dropout {
    struct mat seed; /* (1) I32; on the device, so that a pass is the same work under any seed */
    int site;
    float rate; /* 0 for none */
};

/* out = dropout(softmax(q k^T / sqrt(D) + bias)) v over the visible keys, for H heads of D elements that
 * share G key heads. To dropout, a pair's row is H * (the query's slot) + its head, and its column the key's
 * slot. */
enum { MAX_HEAD_DIM = 256, MAX_LAYERNORM_WIDTH = 8192 };
struct attention {
    const struct attention_mask *mask;
    int head_dim;
    struct mat q, out; /* (N, H*D) */
    struct mat k, v;   /* (S, G*D), by slot */
    struct mat lse;    /* (N,H) F32: the log of each softmax's sum, which the backward pass needs */
    struct dropout dropout;

    /* (H, P*P) F32, or absent. Key j and query i get element (j % P) * P + i % P of their head's row. It
     * needs a pass over every slot, and a P that is a multiple of QUERY_BLOCK, with P at most MAX_HEAD_DIM
     * and H*P*P at most 2^20. The backward pass adds to dbias. */
    struct mat bias, dbias;
    int period; /* P */
};

/* out = softmax(q k^T / sqrt(D)) v, where each of N queries sees its own run of 1 to MAX_SEGMENT members, out
 * of E. The member in place p of a run has table[its row] + places[p] for its key and value. All but out and
 * dq is in F32. */
enum { MAX_SEGMENT = 256 };
struct segment_attention {
    struct mat first, members; /* (N+1), (E) I32: query i sees the rows members[first[i]...] */
    struct mat q;              /* (N, H*D) */
    struct mat table, places;  /* (rows, 2*H*D): a key, and then a value */
    struct mat shares;         /* (H,E): the softmaxes, which the backward pass needs */
};

/* Additive scores of E pairs, K for each: out[first[i] + p] = weight relu(left[i] + right[p]) + bias, for
 * every place p of each of N runs, which are at most MAX_SEGMENT long. All is in F32. */
enum { MAX_ADDITIVE_SCORES = 4 };
struct additive {
    struct mat left, right;  /* (N,H), (the longest run, H) */
    struct mat weight, bias; /* (K,H), (K) */
};

/* A softmax over a vocabulary that arrives in blocks, for R rows with T targets between them. */
struct softmax {
    int vocabulary;
    struct mat token;              /* (T) I32; a negative one only asks for its row's best */
    struct mat first_target, list; /* (R+1), (T) I32: row r has the targets list[first_target[r]...] */
    struct mat running;            /* (R,2) F32: the largest logit so far, and the sum of exp(logit - that) */
    struct mat best;               /* (R) I32: the first token with that logit */
    struct mat logprob;            /* (T) F32: the result, after the last block */
    struct mat weight;             /* (T) F32: d loss / d logprob, which the backward pass is given */
};

/* E examples with A answers between them, best first; s is the sum of an answer's log-probabilities.
 * loss = sum over examples of  -best_weight * s[best] + kl_weight * KL(teacher || softmax(s / temperature))
 *                           - mass_weight * log(the sum of exp(s)) */
struct policy_loss {
    struct mat first_answer; /* (E+1) I32 */
    struct mat first_target; /* (A+1) I32 */
    struct mat teacher;      /* (A) F32 */
    struct mat best_weight;  /* (E) F32 */
    float kl_weight, temperature, mass_weight;
};

struct adamw {
    float rate, beta1, beta2, epsilon, decay;
    float correction1, correction2; /* 1 - beta^step */
    float max_norm;                 /* of the gradient, which is scaled down to it; may be infinite */
};

struct blend {
    float keep, scale;
    float max_norm; /* of x, as in adamw, if its sum of squares is given */
    bool varies;    /* from step to step, so a device should not record it */
};

struct ops {
    /* Of any type, I32 too. The host's side is dense, and free again on return. A device may fail at any
     * time, so download fails if anything before it has. */
    void (*upload)(struct backend *be, struct mat to, const void *host);
    bool (*download)(struct backend *be, void *host, struct mat from, struct error *err);
    void (*zero)(struct backend *be, struct mat out);

    void (*copy)(struct backend *be, const struct mat_copy *transfers, int count); /* in any order */
    /* out[i] = in[index[i]], and out[index[i]] = in[i] with no index repeated. */
    void (*gather)(struct backend *be, struct mat out, struct mat in, struct mat index);
    void (*scatter)(struct backend *be, struct mat out, struct mat in, struct mat index);
    /* The same with +=, into F32, and an index may repeat. Each is the other's backward pass. */
    void (*gather_add)(struct backend *be, struct mat out, struct mat in, struct mat index);
    void (*scatter_add)(struct backend *be, struct mat out, struct mat in, struct mat index);

    /* out = addend + scale * (the sum of the products). The addend may be absent, or out itself.
     * Every a has one type, and b is converted to it. Sums are FP32 or exact. Only with a in BF16 may out be
     * so too, and it may then be rounded after each term: the addend first, and the first product last. A
     * product of BF16 may also be off by about 2^-16 of the lengths of its row and column. */
    void (*matmul)(struct backend *be, struct mat out, struct mat addend, float scale,
                   const struct product *products, int count);

    /* x and y (B*P, D) are B groups of P rows, and out is (B, P*P): out[b][i*P + j] = scale * x[b*P + i] .
     * y[b*P + j]. P is a multiple of QUERY_BLOCK, and D at most MAX_HEAD_DIM. */
    void (*pair_scores)(struct backend *be, struct mat out, struct mat x, struct mat y, float scale);
    void (*pair_scores_backward)(struct backend *be, struct mat dx, struct mat dy, struct mat dout,
                                 struct mat x, struct mat y, float scale);

    /* out = weight * x / sqrt(mean(x^2) + epsilon), over each row; out may be x.
     * Backward: dx = addend + the gradient, and so is `twin`, in its own type. Those two may be absent; dx
     * may be the addend or dout. */
    void (*rmsnorm)(struct backend *be, struct mat out, struct mat x, struct mat weight, float epsilon);
    void (*rmsnorm_backward)(struct backend *be, struct mat dx, struct mat dx_cast, struct mat addend,
                             struct mat dout, struct mat x, struct mat weight, float epsilon);

    /* The same of x less its row's mean, for at most MAX_LAYERNORM_WIDTH columns. The backward pass also adds
     * to dweight, which is F32. */
    void (*layernorm)(struct backend *be, struct mat out, struct mat x, struct mat weight, float epsilon);
    void (*layernorm_backward)(struct backend *be, struct mat dx, struct mat dx_cast, struct mat dweight,
                               struct mat addend, struct mat dout, struct mat x, struct mat weight,
                               float epsilon);

    /* out = addend + dropout(x), which is its own backward pass. The addend may be absent; out may be either.
     */
    void (*dropout)(struct backend *be, struct mat out, struct mat addend, struct mat x,
                    const struct dropout *d);

    /* out may be x, and dx may be dout. */
    void (*rope)(struct backend *be, struct mat out, struct mat x, const struct rope_params *r);
    void (*rope_backward)(struct backend *be, struct mat dx, struct mat dout, struct mat x,
                          const struct rope_params *r);

    /* out = silu(gate) * up, where the two are the halves of gate_up. */
    void (*swiglu)(struct backend *be, struct mat out, struct mat gate_up);
    void (*swiglu_backward)(struct backend *be, struct mat dgate_up, struct mat dout, struct mat gate_up);

    /* out = x * Phi(x), with the normal distribution's own Phi. dx may be dout. */
    void (*gelu)(struct backend *be, struct mat out, struct mat x);
    void (*gelu_backward)(struct backend *be, struct mat dx, struct mat dout, struct mat x);

    /* out = max(x, 0), and a NaN stays one. Going backward, y is that output. out may be x, and dx dout. */
    void (*relu)(struct backend *be, struct mat out, struct mat x);
    void (*relu_backward)(struct backend *be, struct mat dx, struct mat dout, struct mat y);

    /* A GRU's step from the states x (S,D), given their product b (S,3D) and the inputs' a (N,3D):
     *   r = sigmoid(a_r + b_r),  u = sigmoid(a_u + b_u),  n = tanh(a_n + r * b_n),  out = (1 - u) * n + u * x
     * where r, u and n each have a third. Input i serves the rows from first[i] up to first[i + 1], an I32
     * list. The backward pass works in place: a and b become their gradients, and that of out becomes that of
     * x. */
    void (*gru)(struct backend *be, struct mat out, struct mat a, struct mat first, struct mat b,
                struct mat x);
    void (*gru_backward)(struct backend *be, struct mat a, struct mat first, struct mat b,
                         struct mat gradient, struct mat x);

    /* Forward also writes its members' shares. Backward adds to dtable and dplaces; scratch is like shares.
     */
    void (*segment_attention)(struct backend *be, struct mat out, const struct segment_attention *a);
    void (*segment_attention_backward)(struct backend *be, struct mat dq, struct mat dtable,
                                       struct mat dplaces, struct mat scratch, struct mat dout,
                                       const struct segment_attention *a);

    /* `first` is (N+1) I32, and out (E,K). Going backward, d's left and right are overwritten, and its weight
     * and bias added to. */
    void (*additive_scores)(struct backend *be, struct mat out, struct mat first, const struct additive *a);
    void (*additive_scores_backward)(struct backend *be, const struct additive *d, struct mat dout,
                                     struct mat first, const struct additive *a);

    /* Forward writes out and lse. Backward needs a pass over every slot; scratch is shaped like lse. */
    void (*attention)(struct backend *be, const struct attention *a);
    void (*attention_backward)(struct backend *be, struct mat dq, struct mat dk, struct mat dv,
                               struct mat scratch, struct mat dout, const struct attention *a);

    /* logits (R,B) F32 are those of tokens [first, first + B). Scan the blocks in order, from 0. */
    void (*softmax_scan)(struct backend *be, const struct softmax *s, struct mat logits, int first);
    void (*softmax_backward)(struct backend *be, struct mat dlogits, const struct softmax *s,
                             struct mat logits, int first);

    /* Adds to loss (1,1) F32, and writes the weight of each target. */
    void (*policy_loss)(struct backend *be, struct mat loss, struct mat weight, struct mat logprob,
                        const struct policy_loss *p);

    /* Adds to loss (1,1) the sum over the rows of w * KL(masses / w || softmax(logits)), where w is the sum
     * of the row's masses, and replaces the logits with their gradient. All are F32. */
    void (*divergence)(struct backend *be, struct mat loss, struct mat logits, struct mat masses);

    /* On F32 lists. adamw is given the gradient's sum of squares, and leaves the gradient zero. */
    void (*sum_squares)(struct backend *be, struct mat sum, struct mat x);
    void (*adamw)(struct backend *be, struct mat value, struct mat m, struct mat v, struct mat gradient,
                  struct mat squares, const struct adamw *step);
    /* out = keep * out + scale * x, on F32 lists too. x may be out, and squares absent. */
    void (*blend)(struct backend *be, struct mat out, struct mat x, struct mat squares,
                  const struct blend *b);
};

// clang-format off
#define EACH_OPERATION(X) \
    X(upload) X(download) X(zero) X(copy) X(gather) X(scatter) X(gather_add) X(scatter_add) X(matmul) \
    X(pair_scores) X(pair_scores_backward) X(rmsnorm) X(rmsnorm_backward) X(layernorm) X(layernorm_backward) \
    X(dropout) X(rope) X(rope_backward) X(swiglu) X(swiglu_backward) X(gelu) X(gelu_backward) X(attention) \
    X(attention_backward) X(softmax_scan) X(softmax_backward) X(policy_loss) X(sum_squares) X(adamw) \
    X(blend) X(relu) X(relu_backward) X(gru) X(gru_backward) X(segment_attention) X(segment_attention_backward) \
    X(additive_scores) X(additive_scores_backward) X(divergence)
// clang-format on
