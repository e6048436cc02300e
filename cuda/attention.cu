/* Attention over a forest, in FP32; tests/ops/attention.c has the plain loops.
 *
 * A team of eight threads holds one head of one token in its registers, and the other side streams past: a
 * dot product is a few multiplications in each thread and three shuffles. Every output has one writer, and
 * every sum a fixed order. */
#include "kernel.cuh"

inline namespace chesspipe
{

/* N queries of H heads, S slots of G key heads, and D elements a head. */
struct problem {
    const int *slot, *begin, *end, *first_key, *keys; /* as struct visibility has them */
    view q, out, dq, dout;                            /* (N, H*D) */
    view k, v, dk, dv;                                /* (S, G*D) */
    view lse, delta;  /* (N,H); delta is dout . out, which the pass over queries leaves for that over keys */
    int dim, sharing; /* D, and H / G */
};
static_assert(sizeof(problem) == 48 + 10 * sizeof(view), "a queued argument has no padding");

/* A thread's share of a head of up to 64 * PARTS elements. USUAL promises BF16, aligned rows and a head of
 * exactly that size, which leaves its loads no branch to wait at. */
template <int PARTS, bool USUAL> struct share {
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
        return team_sum(sum);
    }

    DEVICE void add(float times, const share &other)
    {
        EACH_PART (p)
            EACH (i)
                part[p][i] += times * other.part[p][i];
    }

    DEVICE void scale(float by)
    {
        EACH_PART (p)
            EACH (i)
                part[p][i] *= by;
    }
};

constexpr int TEAMS = WARP / TEAM; /* in a warp */

/* Passes over queries: a block takes one head of QUERY_BLOCK of them, a team each, and brings their listed
 * keys through shared memory a tile at a time, a team fetching each. */
constexpr int TILE = QUERY_BLOCK;

struct query {
    int row, head;
    bool real; /* a team past the end repeats the last query, and writes nothing */

    DEVICE explicit query(const problem &a)
    {
        int wanted = (int)(blockIdx.x * QUERY_BLOCK + threadIdx.x / TEAM);
        row = min(wanted, a.q.rows - 1), head = (int)blockIdx.y, real = row == wanted;
    }
};

/* Calls visit(key, row of its value in the tile, whether this team's query sees it) with the whole warp. */
template <class Share, class Visit> DEVICE void walk_keys(const problem &a, const query &q, Visit visit)
{
    int *begins = (int *)(shared_memory + 2 * TILE * Share::TILE_ROW), *ends = begins + TILE;
    int team = (int)threadIdx.x / TEAM, slot = a.slot[q.row];
    int warp_row = (int)blockIdx.x * QUERY_BLOCK + team / TEAMS * TEAMS, last_row = a.q.rows - 1;
    int lowest = a.slot[min(warp_row, last_row)], highest = a.slot[min(warp_row + TEAMS - 1, last_row)];

    for (int first = a.first_key[blockIdx.x], last = a.first_key[blockIdx.x + 1]; first < last;
         first += TILE) {
        if (first + team < last) {
            int key = a.keys[first + team];
            Share::read(a.k, key, q.head / a.sharing, a.dim).put(team);
            Share::read(a.v, key, q.head / a.sharing, a.dim).put(TILE + team);
            if (threadIdx.x % TEAM == 0)
                begins[team] = a.begin[key], ends[team] = a.end[key];
        }
        __syncthreads(); /* the tile is whole */
        for (int j = 0; j < min(TILE, last - first); j++)
            if (begins[j] <= highest && lowest < ends[j])
                visit(Share::get(j), TILE + j, begins[j] <= slot && slot < ends[j]);
        __syncthreads(); /* the tile is free */
    }
}

template <class Share> __global__ void __launch_bounds__(QUERY_BLOCK *TEAM) attention_kernel(problem a)
{
    query q(a);
    Share own = Share::read(a.q, q.row, q.head, a.dim), out = {};
    float scale = rsqrtf((float)a.dim), top = -INFINITY, total = 0;
    walk_keys<Share>(a, q, [&](const Share &key, int value, bool visible) {
        float score = scale * own.dot(key);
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
        out.add(weight, Share::get(value));
    });
    out.scale(1 / total);
    if (q.real)
        out.write(a.out, q.row, q.head, a.dim);
    if (q.real && threadIdx.x % TEAM == 0)
        a.lse.f32(q.row, q.head) = top + logf(total);
}

/* With p a pair's share of the softmax:  dscore = p * (dout . v - dout . out). */
template <class Share> __global__ void __launch_bounds__(QUERY_BLOCK *TEAM) attention_dq_kernel(problem a)
{
    query q(a);
    Share own = Share::read(a.q, q.row, q.head, a.dim), dout = Share::read(a.dout, q.row, q.head, a.dim),
          dq = {};
    float scale = rsqrtf((float)a.dim), lse = a.lse.f32(q.row, q.head);
    float delta = dout.dot(Share::read(a.out, q.row, q.head, a.dim));
    walk_keys<Share>(a, q, [&](const Share &key, int value, bool visible) {
        float score = scale * own.dot(key), pull = dout.dot(Share::get(value));
        if (visible)
            dq.add(scale * expf(score - lse) * (pull - delta), key);
    });
    if (q.real)
        dq.write(a.dq, q.row, q.head, a.dim);
    if (q.real && threadIdx.x % TEAM == 0)
        a.delta.f32(q.row, q.head) = delta;
}

/* The pass over keys. The instruction's keys are seen by the whole batch, and would keep a few blocks busy
 * long after the rest. So a block takes only TEAMS keys, and its warps deal out the queries that see them. */
constexpr int KEY_WARPS = 8;

template <class Share> DEVICE Share sum_over_warps(const Share &own)
{
    own.put((int)threadIdx.x / TEAM);
    __syncthreads();
    Share sum = {};
    for (int warp = 0; threadIdx.x < WARP && warp < KEY_WARPS; warp++)
        sum.add(1, Share::get(warp * TEAMS + (int)threadIdx.x / TEAM));
    __syncthreads();
    return sum; /* in the first warp */
}

template <class Share> __global__ void __launch_bounds__(KEY_WARPS *WARP) attention_dkv_kernel(problem a)
{
    int wanted = (int)(blockIdx.x * TEAMS + threadIdx.x % WARP / TEAM), key_head = (int)blockIdx.y;
    int key = min(wanted, a.k.rows - 1), begin = a.begin[key], end = a.end[key];
    int first = across<WARP>(begin, [](int x, int y) { return min(x, y); });
    int last = across<WARP>(end, [](int x, int y) { return max(x, y); });
    Share k = Share::read(a.k, key, key_head, a.dim), v = Share::read(a.v, key, key_head, a.dim), dk = {},
          dv = {};
    float scale = rsqrtf((float)a.dim);

    for (int row = first + (int)threadIdx.x / WARP; row < last; row += KEY_WARPS)
        for (int head = key_head * a.sharing; head < (key_head + 1) * a.sharing; head++) {
            Share q = Share::read(a.q, row, head, a.dim), dout = Share::read(a.dout, row, head, a.dim);
            float lse = a.lse.f32(row, head), delta = a.delta.f32(row, head);
            float score = scale * k.dot(q), pull = v.dot(dout);
            if (begin <= row && row < end) {
                float weight = expf(score - lse);
                dv.add(weight, dout);
                dk.add(scale * weight * (pull - delta), q);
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
    int row_bytes = Share::TILE_ROW * (int)sizeof(float4), heads = a.q.cols / a.dim;
    grid queries = {CEIL_DIV(a.q.rows, QUERY_BLOCK), heads, QUERY_BLOCK * TEAM,
                    2 * TILE * (row_bytes + (int)sizeof(int))};
    grid keys = {CEIL_DIV(a.k.rows, TEAMS), heads / a.sharing, KEY_WARPS * WARP,
                 KEY_WARPS * TEAMS * row_bytes};
    if (!a.dout.data)
        return launch(be, "attention", attention_kernel<Share>, queries, a);
    launch(be, "attention backward, queries", attention_dq_kernel<Share>, queries, a);
    launch(be, "attention backward, keys", attention_dkv_kernel<Share>, keys, a);
}

/* Forward, or if there is a dout, backward. */
void launch_attention(backend *be, const problem &a)
{
    bool usual = true;
    for (const view &m : {a.q, a.k, a.v, a.out, a.dq, a.dk, a.dv, a.dout})
        usual &= !m.data || (m.bf16 && m.aligned);
    static_assert(MAX_HEAD_DIM <= 4 * TEAM * PACK);
    if (usual && a.dim == 64)
        launch_with<share<1, true>>(be, a);
    else if (usual && a.dim == 128)
        launch_with<share<2, true>>(be, a);
    else if (a.dim <= 64)
        launch_with<share<1, false>>(be, a);
    else if (a.dim <= 128)
        launch_with<share<2, false>>(be, a);
    else
        launch_with<share<4, false>>(be, a);
}

problem problem_of(const struct attention *a)
{
    const visibility *s = a->sees;
    problem p = {};
    p.slot = ints(s->slot), p.begin = ints(s->begin), p.end = ints(s->end);
    p.first_key = ints(s->first_key), p.keys = ints(s->keys);
    p.q = a->q, p.k = a->k, p.v = a->v, p.out = a->out, p.lse = a->lse;
    p.dim = a->head_dim, p.sharing = a->q.cols / a->k.cols;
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
    launch_attention(be, p);
}
