/* Attention over a forest, in FP32; tests/ops/attention.c has the plain loops.
 *
 * A team of eight threads holds one head of one token in its registers, and the other side streams past: a
 * dot product is a few multiplications in each thread and three shuffles. Every output has one writer, and
 * every sum a fixed order. Some sizes of head have a smaller or a larger team. */
#include "dropout.cuh"
#include "partial_sums.h"

inline namespace chesspipe
{

/* N queries of H heads, S slots of G key heads, and D elements a head. */
struct problem {
    const int *slot, *begin, *end, *first_key, *keys; /* as struct attention_mask has them */
    view q, out, dq, dout;                            /* (N, H*D) */
    view k, v, dk, dv;                                /* (S, G*D) */
    view lse, delta; /* (N,H); delta is dout . out, which the pass over queries leaves for that over keys */
    view bias, dbiases; /* (H, P*P), and the shares of its gradient */
    dropout_args dropout;
    int dim, sharing; /* D, and H / G */
    int heads, period;
};
static_assert(sizeof(problem) == 72 + 12 * sizeof(view), "a queued argument has no padding");

/* A thread's share of a head of up to 8 * THREADS * PARTS elements. USUAL promises BF16, aligned rows and a
 * head of exactly that size, which leaves its loads no branch to wait at. PLAIN promises no bias and no
 * dropout. */
template <int THREADS, int PARTS, bool USUAL, bool IS_PLAIN> struct share {
    static constexpr bool PLAIN = IS_PLAIN;
    static constexpr int LEAST_BLOCKS = !PLAIN; /* left to itself, ptxas spills to fit another block in */
    static constexpr int TEAM = THREADS, TEAMS = WARP / TEAM; /* in a warp */
    static constexpr int TILE_ROW = 2 * PARTS * TEAM; /* float4s that a team's head takes in shared memory */
    pack part[PARTS];

#define EACH_PART(p) \
    UNROLLED         \
    for (int p = 0; p < PARTS; p++)

    static DEVICE int offset(int p)
    {
        return (p * TEAM + (int)threadIdx.x % TEAM) * PACK;
    }

    static DEVICE share read(view m, int row, int head, int dim)
    {
        share s;
        m.bf16 |= USUAL;
        EACH_PART (p) {
            int col = head * dim + offset(p);
            s.part[p] = USUAL ? load_wide(m.at(row, col), true) : load(m, row, col, dim - offset(p));
        }
        return s;
    }

    DEVICE void write(const view &m, int row, int head, int dim) const
    {
        EACH_PART (p) {
            int col = head * dim + offset(p);
            if (USUAL)
                store_wide(m.at(row, col), true, part[p]);
            else
                store(m, row, col, dim - offset(p), part[p]);
        }
    }

    /* A team's threads take neighbouring float4s, so they meet no bank conflict. */
    static DEVICE float4 *in_tile(int row, int p)
    {
        return shared_memory + row * TILE_ROW + 2 * p * TEAM + threadIdx.x % TEAM;
    }

    static DEVICE share get(int row)
    {
        share s;
        EACH_PART (p)
            s.part[p] = pack_of(in_tile(row, p)[0], in_tile(row, p)[TEAM]);
        return s;
    }

    DEVICE void put(int row) const
    {
        EACH_PART (p)
            in_tile(row, p)[0] = half_of(part[p], 0), in_tile(row, p)[TEAM] = half_of(part[p], 1);
    }

    /* Of the whole heads. */
    DEVICE float dot(const share &other) const
    {
        float sum = 0;
        EACH_PART (p)
            sum += ::dot(part[p], other.part[p]);
        return team_sum<TEAM>(sum);
    }

    DEVICE void add(float times, const share &other)
    {
        EACH_PART (p)
            ::add(part[p], times, other.part[p]);
    }

    DEVICE void scale(float by)
    {
        EACH_PART (p)
            EACH (i)
                part[p][i] *= by;
    }
};

/* A slot, and its place in the bias's period. */
struct token {
    int slot, place;
};

/* The bias and the dropout of a head's pairs. */
template <bool PLAIN> struct extras {
    const problem &a;
    mask kept;

    DEVICE explicit extras(const problem &of) : a(of), kept(of.dropout)
    {
    }

    DEVICE bool biased() const
    {
        return !PLAIN && a.bias.data;
    }

    DEVICE token token_in(int slot) const
    {
        return {slot, biased() ? slot % a.period : 0};
    }

    DEVICE float score(float product, int head, token query, token key) const
    {
        return biased() ? product + a.bias.f32(head, key.place * a.period + query.place) : product;
    }

    DEVICE float gain(int head, token query, token key) const
    {
        return PLAIN ? 1 : kept.at((uint32_t)a.heads * query.slot + head, key.slot);
    }
};

/* Passes over queries: a block takes one head of QUERY_BLOCK of them, a team each, and brings their listed
 * keys through shared memory a tile at a time, a team fetching each. */
constexpr int TILE = QUERY_BLOCK;

struct tile_notes {
    int begin[TILE], end[TILE];
    token key[TILE];
};

template <class Share> struct query {
    extras<Share::PLAIN> with;
    int block, row, head;
    bool real; /* a team past the end repeats the last query, and writes nothing */
    token own;

    DEVICE query(const problem &a, int in_block) : with(a), block(in_block)
    {
        int wanted = block * QUERY_BLOCK + (int)threadIdx.x / Share::TEAM;
        row = min(wanted, a.q.rows - 1), head = (int)blockIdx.y, real = row == wanted;
        own = with.token_in(a.slot[row]);
    }

    /* Does this thread write what its team has one of? */
    DEVICE bool leads() const
    {
        return real && threadIdx.x % Share::TEAM == 0;
    }
};

/* Calls visit(key, row of its value in the tile, its token, whether this team's query sees it) with the whole
 * warp. */
template <class Share, class Visit>
DEVICE void walk_keys(const problem &a, const query<Share> &q, Visit visit)
{
    constexpr int TEAMS = Share::TEAMS;
    tile_notes &notes = *(tile_notes *)(shared_memory + 2 * TILE * Share::TILE_ROW);
    int team = (int)threadIdx.x / Share::TEAM, slot = q.own.slot;
    int warp_row = q.block * QUERY_BLOCK + team / TEAMS * TEAMS, last_row = a.q.rows - 1;
    int lowest = a.slot[min(warp_row, last_row)], highest = a.slot[min(warp_row + TEAMS - 1, last_row)];

    for (int first = a.first_key[q.block], last = a.first_key[q.block + 1]; first < last; first += TILE) {
        if (first + team < last) {
            int key = a.keys[first + team];
            Share::read(a.k, key, q.head / a.sharing, a.dim).put(team);
            Share::read(a.v, key, q.head / a.sharing, a.dim).put(TILE + team);
            if (threadIdx.x % Share::TEAM == 0) {
                notes.begin[team] = a.begin[key], notes.end[team] = a.end[key];
                if (!Share::PLAIN)
                    notes.key[team] = q.with.token_in(key);
            }
        }
        __syncthreads(); /* the tile is whole */
        for (int j = 0; j < min(TILE, last - first); j++)
            if (notes.begin[j] <= highest && lowest < notes.end[j])
                visit(Share::get(j), TILE + j, Share::PLAIN ? token{} : notes.key[j],
                      notes.begin[j] <= slot && slot < notes.end[j]);
        __syncthreads(); /* the tile is free */
    }
}

template <class Share>
__global__ void __launch_bounds__(QUERY_BLOCK *Share::TEAM, Share::LEAST_BLOCKS) attention_kernel(problem a)
{
    query<Share> q(a, (int)blockIdx.x);
    Share own = Share::read(a.q, q.row, q.head, a.dim), out = {};
    float scale = rsqrtf((float)a.dim), top = -INFINITY, total = 0;
    walk_keys(a, q, [&](const Share &key, int value, token other, bool visible) {
        float score = q.with.score(scale * own.dot(key), q.head, q.own, other);
        if (!visible)
            return;
        if (score > top) {
            float shrink = expf(top - score);
            out.scale(shrink);
            total *= shrink;
            top = score;
        }
        float weight = expf(score - top);
        total += weight;
        out.add(weight * q.with.gain(q.head, q.own, other), Share::get(value));
    });
    out.scale(1 / total);
    if (q.real)
        out.write(a.out, q.row, q.head, a.dim);
    if (q.leads())
        a.lse.f32(q.row, q.head) = top + logf(total);
}

/* With p a pair's share of the softmax:  dscore = p * (gain * dout . v - dout . out).
 * With a bias, the grid spans a few periods, each a share of dbias, and strides over the rest. A team thus
 * keeps its place in the period, and is alone in adding to that place's elements. */
template <class Share>
__global__ void __launch_bounds__(QUERY_BLOCK *Share::TEAM, Share::LEAST_BLOCKS)
    attention_dq_kernel(problem a)
{
    int block = (int)blockIdx.x, first_of_share = a.period ? block * QUERY_BLOCK / a.period * a.heads : 0;
    do {
        query<Share> q(a, block);
        Share own = Share::read(a.q, q.row, q.head, a.dim), dout = Share::read(a.dout, q.row, q.head, a.dim),
              dq = {};
        float scale = rsqrtf((float)a.dim), lse = a.lse.f32(q.row, q.head);
        float delta = dout.dot(Share::read(a.out, q.row, q.head, a.dim));
        walk_keys(a, q, [&](const Share &key, int value, token other, bool visible) {
            float score = q.with.score(scale * own.dot(key), q.head, q.own, other);
            float pull = q.with.gain(q.head, q.own, other) * dout.dot(Share::get(value));
            if (!visible)
                return;
            float weight = expf(score - lse);
            dq.add(scale * weight * (pull - delta), key);
            if (q.with.biased() && q.leads())
                a.dbiases.f32(first_of_share + q.head, other.place * a.period + q.own.place) +=
                    weight * (pull - delta);
        });
        if (q.real)
            dq.write(a.dq, q.row, q.head, a.dim);
        if (q.leads())
            a.delta.f32(q.row, q.head) = delta;
    } while (!Share::PLAIN && (block += (int)gridDim.x) * QUERY_BLOCK < a.q.rows);
}

/* The pass over keys. The instruction's keys are seen by the whole batch, and would keep a few blocks busy
 * long after the rest. So a block takes only TEAMS keys, and its warps deal out the queries that see them. */
constexpr int KEY_WARPS = 8;

template <class Share> DEVICE Share sum_over_warps(const Share &own)
{
    own.put((int)threadIdx.x / Share::TEAM);
    __syncthreads();
    Share sum = {};
    for (int warp = 0; threadIdx.x < WARP && warp < KEY_WARPS; warp++)
        sum.add(1, Share::get(warp * Share::TEAMS + (int)threadIdx.x / Share::TEAM));
    __syncthreads();
    return sum; /* in the first warp */
}

template <class Share>
__global__ void __launch_bounds__(KEY_WARPS *WARP, Share::LEAST_BLOCKS) attention_dkv_kernel(problem a)
{
    int wanted = (int)(blockIdx.x * Share::TEAMS + threadIdx.x % WARP / Share::TEAM),
        key_head = (int)blockIdx.y;
    int key = min(wanted, a.k.rows - 1), begin = a.begin[key], end = a.end[key];
    int first = across<WARP>(begin, [](int x, int y) { return min(x, y); });
    int last = across<WARP>(end, [](int x, int y) { return max(x, y); });
    Share k = Share::read(a.k, key, key_head, a.dim), v = Share::read(a.v, key, key_head, a.dim), dk = {},
          dv = {};
    float scale = rsqrtf((float)a.dim);
    extras<Share::PLAIN> with(a);
    token own = with.token_in(key);

    for (int row = first + (int)threadIdx.x / WARP; row < last; row += KEY_WARPS)
        for (int head = key_head * a.sharing; head < (key_head + 1) * a.sharing; head++) {
            Share q = Share::read(a.q, row, head, a.dim), dout = Share::read(a.dout, row, head, a.dim);
            float lse = a.lse.f32(row, head), delta = a.delta.f32(row, head);
            float score = scale * k.dot(q), pull = v.dot(dout);
            if (begin <= row && row < end) {
                token other = with.token_in(row);
                float weight = expf(with.score(score, head, other, own) - lse),
                      gain = with.gain(head, other, own);
                dv.add(weight * gain, dout);
                dk.add(scale * weight * (gain * pull - delta), q);
            }
        }
    dk = sum_over_warps(dk);
    dv = sum_over_warps(dv);
    if (threadIdx.x < WARP && key == wanted) {
        dk.write(a.dk, key, key_head, a.dim);
        dv.write(a.dv, key, key_head, a.dim);
    }
}

template <class Share> void launch_with(backend *be, const problem &a)
{
    int row_bytes = Share::TILE_ROW * (int)sizeof(float4);
    grid queries = {CEIL_DIV(a.q.rows, QUERY_BLOCK), a.heads, QUERY_BLOCK * Share::TEAM,
                    2 * TILE * row_bytes + (int)sizeof(tile_notes)};
    grid keys = {CEIL_DIV(a.k.rows, Share::TEAMS), a.heads / a.sharing, KEY_WARPS * WARP,
                 KEY_WARPS * Share::TEAMS * row_bytes};
    if (!a.dout.data)
        return launch(be, "attention", attention_kernel<Share>, queries, a);
    if (a.bias.data)
        queries.blocks = MIN(queries.blocks, a.dbiases.rows / a.heads * a.period / QUERY_BLOCK);
    launch(be, "attention backward, queries", attention_dq_kernel<Share>, queries, a);
    launch(be, "attention backward, keys", attention_dkv_kernel<Share>, keys, a);
}

/* Forward, or if there is a dout, backward. */
void launch_attention(backend *be, const problem &a)
{
    bool usual = true, plain = !a.bias.data && a.dropout.rate == 0;
    for (const view &m : {a.q, a.k, a.v, a.out, a.dq, a.dk, a.dv, a.dout})
        usual &= !m.data || (m.bf16 && m.aligned);
    static_assert(MAX_HEAD_DIM <= 4 * TEAM * PACK);
    if (a.dim <= 16)
        launch_with<share<2, 1, false, false>>(be, a);
    else if (usual && a.dim == 64)
        (plain ? launch_with<share<TEAM, 1, true, true>> : launch_with<share<TEAM, 1, true, false>>)(be, a);
    else if (a.dim <= 64)
        (plain ? launch_with<share<TEAM, 1, false, true>> : launch_with<share<TEAM, 1, false, false>>)(be, a);
    else if (plain && usual && a.dim == 128)
        launch_with<share<TEAM, 2, true, true>>(be, a);
    else if (plain && a.dim <= 128)
        launch_with<share<TEAM, 2, false, true>>(be, a);
    else
        (plain ? launch_with<share<TEAM, 4, false, true>> : launch_with<share<2 * TEAM, 2, false, false>>)(be,
                                                                                                           a);
}

problem problem_of(const struct attention *a)
{
    const attention_mask *s = a->mask;
    problem p = {};
    p.slot = ints(s->slot), p.begin = ints(s->begin), p.end = ints(s->end);
    p.first_key = ints(s->first_key), p.keys = ints(s->keys);
    p.q = a->q, p.k = a->k, p.v = a->v, p.out = a->out, p.lse = a->lse;
    p.dim = a->head_dim, p.sharing = a->q.cols / a->k.cols, p.heads = a->q.cols / a->head_dim;
    p.bias = a->bias, p.period = a->period, p.dropout = &a->dropout;
    return p;
}

} // namespace chesspipe

void cuda_attention(backend *be, const struct attention *a)
{
    launch_attention(be, problem_of(a));
}

void cuda_attention_backward(backend *be, mat dq, mat dk, mat dv, mat scratch, mat dout,
                             const struct attention *a)
{
    problem p = problem_of(a);
    p.dq = dq, p.dk = dk, p.dv = dv, p.dout = dout, p.delta = scratch;
    shares s = open_shares(be, a->dbias, a->bias.data ? CEIL_DIV(dq.rows, 2 * a->period) : 1);
    p.dbiases = s.copies;
    launch_attention(be, p);
    close_shares(be, s);
}
