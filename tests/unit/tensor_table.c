/* The tensor table, against the parameter counts that transformers reports for published models. */
#include "model/tensor_table.h"

#include "check.h"

static struct model_config shape(const char *family, int vocab_size, int hidden_size, int intermediate_size,
                                 int layers, int heads, int kv_heads, int head_dim)
{
    struct model_config c = *model_family(family);
    c.vocab_size = vocab_size;
    c.hidden_size = hidden_size;
    c.intermediate_size = intermediate_size;
    c.layers = layers;
    c.heads = heads;
    c.kv_heads = kv_heads;
    c.head_dim = head_dim;
    c.tied = true;
    return c;
}

static long count_parameters(struct model_config config)
{
    struct tensor_spec *table;
    long sum = 0;
    for (int i = 0, count = model_tensors(&config, FROZEN, &table); i < count; i++)
        sum += table[i].repeat ? 0 : (long)table[i].rows * table[i].cols;
    free(table);
    return sum;
}

static void the_table_has_every_parameter_once(void)
{
    struct model_config smollm2 = shape("llama", 49152, 576, 1536, 30, 9, 3, 64);
    CHECK(count_parameters(smollm2) == 134515008);
    CHECK(count_parameters(shape("qwen2", 151936, 896, 4864, 24, 14, 2, 64)) == 494032768); /* Qwen2.5-0.5B */
    CHECK(count_parameters(shape("qwen3", 151936, 1024, 3072, 28, 16, 8, 128)) == 596049920); /* Qwen3-0.6B */
    smollm2.tied = false;
    CHECK(count_parameters(smollm2) == 134515008 + 49152 * 576);
}

int main(void)
{
    RUN(the_table_has_every_parameter_once);
    return tests_status();
}
