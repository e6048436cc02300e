/* model-init: creates a char or board model with random weights. The work is in model/scratch_model.h. */
#include "model/scratch_config.h"
#include "model/scratch_model.h"
#include "stream/filter.h"

int main(int argc, char **argv)
{
    struct filter filter = {0};
    struct scratch_shape shape = {-1, -1, -1, -1, -1, -1, -1, true, true}; /* -1 until an option sets it */
    const char *out = NULL;
    long seed = DEFAULT_SEED;
    const struct option options[] = {
        OPT_CHOICE("family", &shape.family, FAMILY_WORDS,
                   "char reads a FEN's characters; board reads the 64 squares"),
        OPT_STRING("out", &out, "DIR", "the model's folder, which must be new or empty"),
        OPT_LONG("width", &shape.width, 1, MAX_LAYERNORM_WIDTH,
                 "the hidden size (default: 512 for char, 96 for board)"),
        OPT_LONG("layers", &shape.layers, 1, 1024,
                 "the number of transformer blocks (default: 8 for char, 6 for board)"),
        OPT_LONG("heads", &shape.heads, 1, 256,
                 "the number of attention heads (default: 8 for char, 6 for board)"),
        OPT_LONG("mlp-width", &shape.mlp_width, 1, 1 << 16,
                 "the MLP's hidden size (default: 4 x width for char, 2 x for board)"),
        OPT_LONG("context", &shape.context, 16, MAX_SEQ_LEN,
                 "a char model's context length, in characters (default: 128)"),
        OPT_DOUBLE("dropout", &shape.dropout, 0, 0.99,
                   "the dropout rate in training (default: 0.05 for char, 0 for board)"),
        OPT_FLAG("input-planes", &shape.input_planes,
                 "a board model is told each square's attackers and the like"),
        OPT_FLAG("value-head", &shape.value_head,
                 "a board model also learns who is winning, which a search needs"),
        OPT_SEED(&seed),
        OPT_MANIFEST(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "model-init",
        .summary = "Make a model with random weights, for model-train, and write a record that describes it.",
        .example = "model-init --family board --out new",
        .operands = "",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    struct error err = {0};
    struct model_config config;
    if (command.files.count || shape.family < 0 || !out)
        usage_error("give --family and --out, and no files");
    if (shape.family == FAMILY_CHAR)
        command_refuse(&command, "input-planes|value-head", "to a char model");
    if (!scratch_config_make(&config, shape, &err))
        usage_error("%s", err.message);

    long parameters = scratch_model_create(&config, seed, out, &err);
    if (err.failed)
        die("%s", err.message);
    struct str record = {0};
    emit_open(&record, NULL, '{');
    emit_string(&record, "folder", out);
    emit_string(&record, "architecture", config.family);
    emit_long(&record, "parameters", parameters);
    str_puts(&record, "}\n");
    filter_write_text(&filter, record.data, record.length, 1);
    str_free(&record);
    return filter_end(&filter);
}
