#include "model/config.h"

#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "compute/ops.h"
#include "model/scratch_config.h"
#include "text/board_encoding.h"

/* A feature that a row leaves out has the first value of its enum, which is Llama's. */
#define GPT2_BLOCKS \
    .norm = NORM_LAYER, .mlp = MLP_GELU, .positions = POSITIONS_LEARNED, .tensor_names = NAMES_GPT2
static const struct model_config families[] = {
    {"llama", .class_name = "LlamaForCausalLM"},
    {"qwen2", .class_name = "Qwen2ForCausalLM", .qkv_bias = true},
    {"qwen3", .class_name = "Qwen3ForCausalLM", .qk_norm = true},
    {"char", .class_name = "GPT2LMHeadModel", GPT2_BLOCKS, .input = INPUT_CHARS, .tied = true,
     .always_fp32 = true},
    {"board", GPT2_BLOCKS, .attention = ATTENTION_BOARD, .head = HEAD_MOVES, .input = INPUT_SQUARES,
     .always_fp32 = true},
};

const struct model_config *model_family(const char *name)
{
    for (int i = 0; i < LENGTH(families); i++)
        if (!strcmp(name, families[i].family))
            return &families[i];
    return NULL;
}

/* Fails with a message that quotes the key and the first line of its value. */
static bool unsupported(const char *key, struct json value, struct error *err)
{
    int length;
    const char *source = json_source(value, &length);
    return fail(err, "%s %.*s is not supported", key, MIN(length, (int)strcspn(source, "\n")), source);
}

static bool read_family(struct model_config *config, struct json type, struct error *err)
{
    if (!json_present(type))
        return fail(err, "model_type is missing");
    for (int i = 0; i < LENGTH(families); i++)
        if (families[i].input == INPUT_TEXT && json_equals(type, families[i].family))
            return *config = families[i], true;
    unsupported("model_type", type, err);
    return fail_in(err, "only llama, qwen2 and qwen3 models can be read, and those of model-init");
}

/* Refuses the options of transformers that are not implemented here. Qwen2 has its QKV biases whatever
 * attention_bias says, so that key is ignored for Qwen2. In the other families it would add a bias to o_proj
 * as well. */
static bool check_features(const struct model_config *config, struct json root, struct error *err)
{
    static const char *const must_be_false[] = {"attention_bias", "mlp_bias", "use_sliding_window",
                                                "rope_interleaved"};
    for (int i = config->qkv_bias ? 1 : 0; i < LENGTH(must_be_false); i++)
        if (json_is_true(json_get(root, must_be_false[i])))
            return unsupported(must_be_false[i], json_get(root, must_be_false[i]), err);
    if (json_present(json_get(root, "quantization_config")))
        return fail(err, "quantized weights (quantization_config) are not supported");

    struct json activation = json_get(root, "hidden_act");
    if (json_present(activation) && !json_equals(activation, "silu"))
        return unsupported("hidden_act", activation, err);
    for (struct json kind = json_first(json_get(root, "layer_types")); kind.doc; kind = json_next(kind))
        if (!json_equals(kind, "full_attention"))
            return unsupported("layer_types", kind, err);
    return true;
}

static bool read_scaling_number(float *number, struct json scaling, const char *key, struct error *err)
{
    double value;
    if (!json_double(json_get(scaling, key), &value) || !(value >= 1e-3 && value <= 1e9))
        return fail(err, "RoPE scaling: %s is missing, or not a number from 0.001 to 1e9", key);
    *number = (float)value;
    return true;
}

static bool read_scaling(struct rope_scaling *s, struct json scaling, struct error *err)
{
    return read_scaling_number(&s->factor, scaling, "factor", err) &&
           read_scaling_number(&s->low, scaling, "low_freq_factor", err) &&
           read_scaling_number(&s->high, scaling, "high_freq_factor", err) &&
           read_scaling_number(&s->context, scaling, "original_max_position_embeddings", err) &&
           (s->high > s->low || fail(err, "RoPE scaling: high_freq_factor is not above low_freq_factor"));
}

/* Different versions of transformers write the RoPE settings at the top level, under rope_scaling or under
 * rope_parameters, so all three are read. */
static bool read_rope(struct model_config *config, struct json root, struct error *err)
{
    double theta = 0;
    const struct json sections[] = {root, json_get(root, "rope_scaling"), json_get(root, "rope_parameters")};
    for (int i = 0; i < LENGTH(sections); i++) {
        struct json kind = json_get(sections[i], "rope_type");
        struct json rotary_fraction = json_get(sections[i], "partial_rotary_factor");
        if (i > 0 && !json_present(kind))
            kind = json_get(sections[i], "type");
        bool scaled = json_equals(kind, "llama3");
        if (json_present(kind) && !scaled && !json_equals(kind, "default"))
            return unsupported("RoPE scaling of type", kind, err);
        if (scaled && !config->rope_scaling.factor && !read_scaling(&config->rope_scaling, sections[i], err))
            return false;
        double number;
        if (json_double(rotary_fraction, &number) && number != 1)
            return unsupported("partial_rotary_factor", rotary_fraction, err);
        if (json_double(json_get(sections[i], "rope_theta"), &number))
            theta = number;
    }
    config->rope_theta = (float)theta;
    return (theta >= 1 && theta < 1e30) || fail(err, "rope_theta is missing, or not a number above 1");
}

/* Reads a whole number from 1 to `max`. A missing key gives `fallback`, or an error if that is 0. */
static bool read_size(int *size, struct json root, const char *key, long fallback, long max,
                      struct error *err)
{
    struct json value = json_get(root, key);
    long number = fallback;
    if (!json_present(value) && !fallback)
        return fail(err, "%s is missing", key);
    if ((json_present(value) && !json_long(value, &number)) || number < 1 || number > max)
        return fail(err, "%s is not a whole number from 1 to %ld", key, max);
    *size = (int)number;
    return true;
}

static bool read_config(void *context, struct json root, struct error *err)
{
    struct model_config *c = context;
    if (json_present(json_get(root, MODEL_VERSION_KEY)))
        return scratch_config_read(c, root, err);
    if (!read_family(c, json_get(root, "model_type"), err))
        return false;
    c->tied = json_is_true(json_get(root, "tie_word_embeddings"));

    double epsilon;
    if (!check_features(c, root, err) || !read_rope(c, root, err) ||
        !read_size(&c->vocab_size, root, "vocab_size", 0, MAX_VOCAB_SIZE, err) ||
        !read_size(&c->hidden_size, root, "hidden_size", 0, 1 << 16, err) ||
        !read_size(&c->intermediate_size, root, "intermediate_size", 0, 1 << 18, err) ||
        !read_size(&c->layers, root, "num_hidden_layers", 0, 1024, err) ||
        !read_size(&c->heads, root, "num_attention_heads", 0, 1024, err) ||
        !read_size(&c->kv_heads, root, "num_key_value_heads", c->heads, c->heads, err) ||
        !read_size(&c->head_dim, root, "head_dim", c->hidden_size / c->heads, MAX_HEAD_DIM, err) ||
        !read_size(&c->max_seq_len, root, "max_position_embeddings", MAX_SEQ_LEN, 1 << 30, err))
        return false;
    if (!json_double(json_get(root, "rms_norm_eps"), &epsilon) || !(epsilon > 0 && epsilon < 1))
        return fail(err, "rms_norm_eps is missing, or not between 0 and 1");
    c->norm_epsilon = (float)epsilon;
    c->max_seq_len = MIN(c->max_seq_len, MAX_SEQ_LEN);
    if (c->heads % c->kv_heads)
        return fail(err, "num_attention_heads is not a multiple of num_key_value_heads");
    return c->head_dim % 2 == 0 || fail(err, "head_dim is odd");
}

bool model_config_load(struct model_config *config, const char *folder, struct error *err)
{
    return json_read_file(folder, "config.json", read_config, config, err);
}

int input_vocab_size(const struct model_config *config)
{
    return config->input == INPUT_SQUARES ? SQUARE_TOKENS : config->vocab_size;
}

int move_head_outputs(const struct model_config *config)
{
    return 2 * config->hidden_size + UNDERPROMOTIONS;
}

struct projection_slice projection_slice(const struct model_config *c, enum projection projection)
{
    int q = c->heads * c->head_dim, kv = c->kv_heads * c->head_dim,
        gate = c->mlp == MLP_SWIGLU ? c->intermediate_size : 0;
    const struct projection_slice slices[PROJECTIONS] = {
        [Q_PROJ] = {"self_attn.q_proj", QKV, 0, q, c->hidden_size},
        [K_PROJ] = {"self_attn.k_proj", QKV, q, kv, c->hidden_size},
        [V_PROJ] = {"self_attn.v_proj", QKV, q + kv, kv, c->hidden_size},
        [O_PROJ] = {"self_attn.o_proj", OUT, 0, c->hidden_size, q},
        [GATE_PROJ] = {"mlp.gate_proj", GATE_UP, 0, gate, c->hidden_size},
        [UP_PROJ] = {"mlp.up_proj", GATE_UP, gate, c->intermediate_size, c->hidden_size},
        [DOWN_PROJ] = {"mlp.down_proj", DOWN, 0, c->hidden_size, c->intermediate_size},
    };
    return slices[projection];
}

struct projection_slice linear_slice(const struct model_config *config, enum linear linear)
{
    static const enum projection last[LINEARS] = {V_PROJ, O_PROJ, UP_PROJ, DOWN_PROJ};
    struct projection_slice end = projection_slice(config, last[linear]);
    return (struct projection_slice){NULL, linear, 0, end.first + end.outputs, end.inputs};
}
