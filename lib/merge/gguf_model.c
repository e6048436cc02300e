#include "merge/gguf_model.h"

#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "merge/gguf_vocabulary.h"
#include "model/chat_template.h"
#include "model/position_encoding.h"
#include "text/chat_format.h"

/* ---- The header ---- */

/* llama.cpp's architectures have the names of our families. */
static void add_architecture(struct gguf_header *h, const struct model_config *c)
{
    const struct {
        const char *key;
        int value;
    } sizes[] = {{"context_length", c->max_seq_len},
                 {"embedding_length", c->hidden_size},
                 {"block_count", c->layers},
                 {"feed_forward_length", c->intermediate_size},
                 {"attention.head_count", c->heads},
                 {"attention.head_count_kv", c->kv_heads},
                 {"attention.key_length", c->head_dim},
                 {"attention.value_length", c->head_dim},
                 {"rope.dimension_count", c->head_dim},
                 {"vocab_size", c->vocab_size}};
    char key[64];
    gguf_add_string(h, "general.architecture", c->family);
    for (int i = 0; i < LENGTH(sizes); i++) {
        snprintf(key, sizeof key, "%s.%s", c->family, sizes[i].key);
        gguf_add_u32(h, key, sizes[i].value);
    }
    snprintf(key, sizeof key, "%s.attention.layer_norm_rms_epsilon", c->family);
    gguf_add_f32(h, key, c->norm_epsilon);
    snprintf(key, sizeof key, "%s.rope.freq_base", c->family);
    gguf_add_f32(h, key, c->rope_theta);
}

/* Other programs would wrap every prompt in a chat template, so only a model that was trained in one gets it.
 */
static bool add_prompts(struct gguf_header *h, const struct gguf_export *e, struct error *err)
{
    struct str jinja = {0};
    gguf_add_string(h, "chesspipe.origin", e->origin);
    if (chat_format_of(e->template) && chat_template_read(&e->base->source, &jinja, err) && jinja.length)
        gguf_add_string(h, "tokenizer.chat_template", jinja.data);
    str_free(&jinja);
    return !err->failed;
}

/* The caller frees the name. */
static char *tensor_name(const struct tensor_spec *spec)
{
    static const char *const modules[][2] = {{"embed_tokens.", "token_embd"},
                                             {"model.norm.", "output_norm"},
                                             {"lm_head.", "output"},
                                             {"input_layernorm.", "attn_norm"},
                                             {"post_attention_layernorm.", "ffn_norm"},
                                             {"q_norm.", "attn_q_norm"},
                                             {"k_norm.", "attn_k_norm"},
                                             {"q_proj.", "attn_q"},
                                             {"k_proj.", "attn_k"},
                                             {"v_proj.", "attn_v"},
                                             {"o_proj.", "attn_output"},
                                             {"gate_proj.", "ffn_gate"},
                                             {"up_proj.", "ffn_up"},
                                             {"down_proj.", "ffn_down"}};
    int i = 0;
    while (i < LENGTH(modules) - 1 && !strstr(spec->name, modules[i][0]))
        i++;
    const char *kind = strrchr(spec->name, '.');
    return spec->layer < 0 ? xformat("%s%s", modules[i][1], kind)
                           : xformat("blk.%d.%s%s", spec->layer, modules[i][1], kind);
}

static enum gguf_type type_of(const struct gguf_export *e, const struct tensor_spec *spec)
{
    return spec->vector || (e->type == GGUF_Q8_0 && spec->cols % Q8_BLOCK) ? GGUF_F32 : e->type;
}

static bool render_header(const struct gguf_export *e, struct str *out, struct error *err)
{
    const struct model_config *c = &e->merger->config;
    struct gguf_header h = {0};
    if (c->rope_scaling.factor && strcmp(c->family, "llama") != 0)
        return fail(err, "llama.cpp has llama3's RoPE scaling only for a llama model");
    add_architecture(&h, c);
    gguf_add_file_type(&h, e->type);
    for (int i = 0; i < e->merger->count; i++) {
        const struct tensor_spec *spec = e->merger->tensors[i].spec;
        char *name = tensor_name(spec);
        gguf_add_tensor(&h, name, type_of(e, spec), spec->vector, spec->rows, spec->cols);
        free(name);
    }
    if (c->rope_scaling.factor)
        gguf_add_tensor(&h, "rope_freqs.weight", GGUF_F32, true, 1, c->head_dim / 2);
    int eos_id = model_prompt_encoder(e->base, e->template).eos_id;
    if (add_prompts(&h, e, err) && gguf_add_vocabulary(&h, e->base->tokenizer, c->vocab_size, eos_id, err))
        gguf_header_render(&h, out);
    gguf_header_free(&h);
    return !err->failed;
}

/* ---- The tensors ---- */

struct tensor_writer {
    FILE *stream;
    enum gguf_type type;
    int rotated_head; /* the head size, if the rows must be interleaved; else 0 */
};

static void write_values(FILE *stream, enum gguf_type type, float *values, long count)
{
    gguf_encode(type, values, count);
    fwrite(values, 1, gguf_bytes(type, count), stream);
}

static void write_padding(FILE *stream, enum gguf_type type, long count)
{
    static const char zeros[GGUF_ALIGNMENT];
    fwrite(zeros, 1, gguf_padding(gguf_bytes(type, count)), stream);
}

/* Our RoPE pairs element i of a head with element i + D/2. For the llama architecture, llama.cpp pairs
 * neighbours, so the rows of Q and K are interleaved. */
static void write_rows(void *context, float *values, long rows, long cols)
{
    const struct tensor_writer *w = context;
    for (long row = 0, dim = w->rotated_head; row < rows; row++) {
        long from = dim ? row / dim * dim + row % dim / 2 + row % 2 * (dim / 2) : row;
        write_values(w->stream, w->type, values + from * cols, cols);
    }
}

/* llama.cpp divides each of RoPE's frequencies by one of these numbers. */
static void write_rope_divisors(FILE *stream, const struct model_config *c)
{
    struct model_config unscaled = *c;
    unscaled.rope_scaling.factor = 0;
    for (int i = 0; i < c->head_dim / 2; i++)
        write_values(stream, GGUF_F32, &(float){rope_frequency(&unscaled, i) / rope_frequency(c, i)}, 1);
    write_padding(stream, GGUF_F32, c->head_dim / 2);
}

static bool write_tensors(const struct gguf_export *e, FILE *stream, struct error *err)
{
    const struct model_config *c = &e->merger->config;
    for (int i = 0; i < e->merger->count && !ferror(stream); i++) {
        const struct tensor_spec *spec = e->merger->tensors[i].spec;
        bool interleaves =
            !strcmp(c->family, "llama") && (spec->projection == Q_PROJ || spec->projection == K_PROJ);
        struct tensor_writer writer = {stream, type_of(e, spec), interleaves ? c->head_dim : 0};
        if (!merger_stream(e->merger, i, write_rows, &writer, err))
            return false;
        write_padding(stream, writer.type, (long)spec->rows * spec->cols);
    }
    if (c->rope_scaling.factor)
        write_rope_divisors(stream, c);
    return true;
}

/* ---- The files ---- */

char *modelfile_path(const char *gguf_path)
{
    const char *ending = strrchr(gguf_path, '.');
    size_t stem = ending && !strcasecmp(ending, ".gguf") ? (size_t)(ending - gguf_path) : strlen(gguf_path);
    return xformat("%.*s.Modelfile", (int)stem, gguf_path);
}

/* The prompt is the user's to send. Only the fixed text of a chat format goes into Ollama's template. */
static bool render_modelfile(const struct gguf_export *e, struct str *out, struct error *err)
{
    const struct chat_format *chat = chat_format_of(e->template);
    const char *name = basename(e->path);
    if (strpbrk(name, "\"\r\n"))
        return fail(err, "a Modelfile cannot name a file with a quotation mark or a line break");
    str_printf(out, "FROM \"./%s\"\nTEMPLATE \"\"\"%s{{ .Prompt }}%s\"\"\"\n", name, chat ? chat->prefix : "",
               chat ? chat->suffix : "");
    str_printf(out, "PARAMETER temperature 0\nPARAMETER repeat_penalty 1\nPARAMETER num_predict %d\n",
               template_has(e->template, PUT_PIECE_TOKENS) ? 1 : 8);
    return true;
}

/* An equal Modelfile is what an interrupted run leaves. */
static bool check_absent(const char *gguf_path, const char *path, const struct str *modelfile,
                         struct error *err)
{
    struct str old = {0};
    if (file_exists(gguf_path))
        error_set(err, "%s exists already", gguf_path);
    else if (file_exists(path) && file_read(path, &old, err) && strcmp(old.data, modelfile->data) != 0)
        error_set(err, "%s exists already", path);
    str_free(&old);
    return !err->failed;
}

bool gguf_export(const struct gguf_export *e, struct error *err)
{
    struct str header = {0}, modelfile = {0};
    struct atomic_file file;
    char *path = modelfile_path(e->path);
    if (render_modelfile(e, &modelfile, err) && check_absent(e->path, path, &modelfile, err) &&
        render_header(e, &header, err) && atomic_file_begin(&file, e->path, err)) {
        fwrite(header.data, 1, header.length, file.stream);
        if (write_tensors(e, file.stream, err) && file_write(path, modelfile.data, modelfile.length, err))
            atomic_file_commit(&file, err);
        else
            atomic_file_abandon(&file);
    }
    free(path);
    str_free(&header);
    str_free(&modelfile);
    return !err->failed;
}
