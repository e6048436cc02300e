#!/usr/bin/env bats
# The features of Qwen2.5 and Llama 3.2: QKV biases, RoPE scaling and a BOS token. chat.bats has their chat formats.
# shellcheck disable=SC2016,SC2154
load ../support/common
load ../support/model
load ../support/text

setup_file() {
    for family in qwen2 llama3; do
        python3 "$root/tests/support/tiny_model.py" "$family" "$BATS_FILE_TMPDIR/$family"
    done
}

# changed FAMILY FILTER: copies that tiny model to `m`, with its config.json passed through jq.
changed() {
    rm -rf m
    cp -r "$BATS_FILE_TMPDIR/$1" m
    edit m/config.json "$2"
}

scores() {
    play --jobs 1 --precision fp32 --scores --selection legal-rerank "$@"
}

@test "scores, decoding, gradients and five steps match PyTorch, in FP32 and in BF16" {
    parity "$bin" cpu qwen2 llama3
}

@test "every kernel path adds a bias to a product in BF16" {
    for path in $(kernel_paths); do
        CHESSPIPE_KERNELS=$path parity "$bin" cpu qwen2 bf16
    done
}

@test "a merged model keeps its biases, RoPE scaling, BOS token and architecture name" {
    for pair in qwen2:Qwen2 llama3:Llama; do
        family=${pair%:*}
        "$bin/model-merge" --adapter "$BATS_FILE_TMPDIR/$family/adapter" --dtype fp32 --out "$family" --skip-check
        scores --model "$family" >out.jsonl
        against "$family" out.jsonl 'errors($want.scores) | max < 1e-3'
        holds "$family/config.json" ".[0].architectures == [\"${pair#*:}ForCausalLM\"]"
    done
}

@test "RoPE scaling is read from either key, and different scaling changes the model's id" {
    for change in . '.rope_parameters = .rope_scaling + {rope_theta} | del(.rope_scaling, .rope_theta)' \
        '.rope_scaling.factor = 8' '.rope_scaling = null'; do
        changed llama3 "$change"
        scores --model m --limit 1
    done >out.jsonl
    holds out.jsonl '[map(.player_id), map(.scores)] | all(.[0] == .[1] and (unique | length) == 3)'
}

@test "bad RoPE scaling and a missing bias are named in the error, and Qwen2's attention_bias is ignored" {
    while IFS='|' read -r change cause; do
        changed llama3 "$change"
        fails_with 1 "$cause" scores --model m
    done <<'CASES'
del(.rope_scaling.factor)|m/config.json: RoPE scaling: factor is missing
.rope_scaling.original_max_position_embeddings = 0|original_max_position_embeddings is missing, or not a number
.rope_scaling.high_freq_factor = 1|high_freq_factor is not above low_freq_factor
.model_type = "qwen2"|no tensor model.layers.0.self_attn.q_proj.bias
CASES
    changed qwen2 '.attention_bias = true'
    scores --model m --limit 1
}

@test "a prompt has one BOS token, an answer has none, and a template may not add another" {
    use llama3
    holds tokens.jsonl 'map(select(.answers) | .prompt_ids + .answers[0].ids | indices(560)) | unique == [[0]]'
    echo '<|begin_of_text|>{fen}' >prompt.txt
    fails_with 1 "the prompt begins with the start token" \
        "$bin/tokenize-pack" --model "$model" --prompt prompt.txt "$positions"
}
