#include "treenn/pretrain.h"

int main(int argc, char **argv)
{
    struct filter filter = {0};
    struct pretrain_settings s = {
        .shape = {.width = 128, .heads = 4, .hidden_width = 128, .rounds = 1},
        .loop = {.epochs = 10,
                 .batch_size = 128,
                 .seed = DEFAULT_SEED,
                 .eval_limit = 1000,
                 .keeps_best = true,
                 .optimizer = {1e-3, .schedule = SCHEDULE_CONSTANT, .beta1 = 0.9, .beta2 = 0.999}},
        .device = -1,
        .precision = -1,
    };
    const struct option options[] = {
        OPT_LONG("width", &s.shape.width, 2, MAX_TREENN_WIDTH, "of a node's state"),
        OPT_LONG("message-width", &s.shape.message_width, 1, MAX_TREENN_WIDTH,
                 "of a message (default: the state's)"),
        OPT_LONG("heads", &s.shape.heads, 1, MAX_TREENN_WIDTH, "of the attention over a node's children"),
        OPT_LONG("hidden-width", &s.shape.hidden_width, 1, MAX_TREENN_WIDTH,
                 "inside the embedding and the head"),
        OPT_LONG("rounds", &s.shape.rounds, 1, MAX_ROUNDS, "of an upward and a downward sweep"),
        OPT_CHOICE("sweep", &s.shape.sweep, SWEEP_WORDS, "level by level, or all nodes at once"),
        OPT_CHOICE("features", &s.shape.features, FEATURE_WORDS,
                   "with the backed-up value and visits, or not"),
        OPT_FLAG("whole-trees", &s.whole_trees, "learn from final trees, instead of prefixes"),
        OPT_CHOICE("targets", &s.targets, WDL_TARGET_WORDS,
                   "the final tree's, or from fresh descents in the prefix"),
        OPT_FLAG("unweighted", &s.unweighted, "count every move alike, instead of by its subtree's size"),
        OPT_LOOP(&s.loop),
        OPT_LONG("pass-states", &s.pass_states, 1, 1 << 20,
                 "end a pass at N states of nodes (default: what suits)"),
        OPT_SIZE("memory-limit", &s.memory_limit, "the most memory for the network, such as 4G"),
        OPT_CHOICE("device", &s.device, DEVICE_WORDS, "where the network runs"),
        OPT_CHOICE("precision", &s.precision, PRECISION_WORDS, "of the arithmetic (default: the faster)"),
        OPT_JOBS(&s.jobs, "threads (default: one a processor)"),
        OPT_FILTER(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "tree-train",
        .operands = "[FILE...]",
        .summary = "Pretrain a tree network to forecast each move's chances, and write a record a step.\n"
                   "The loss is a KL divergence. The model that validates best is left in DIR/best.",
        .example = "tree-train --width 32 --out encoder trees.jsonl > steps.jsonl",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    if (!s.loop.out)
        usage_error("where should the trained model go? Give --out");
    s.loop.command = &command;
    loop_refuse_unused(&s.loop);
    if (s.loop.optimizer.method == OPTIMIZER_MUON)
        usage_error("--optimizer muon is for a transformer's blocks, and a tree network has none");
    if (!s.shape.message_width)
        s.shape.message_width = s.shape.width;

    struct error err = {0};
    if (!treenn_config_check(&s.shape, &err))
        usage_error("%s", err.message);
    if (!pretrain(&s, &filter, &err))
        die("%s", err.message);
    return filter_end(&filter);
}
