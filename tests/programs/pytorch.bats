#!/usr/bin/env bats
# Agreement with transformers and PEFT on every kernel path; tests/support/parity.py has the checks and their limits.
# shellcheck disable=SC2154
load ../support/common
load ../support/model

on_every_path() {
    for path in $(kernel_paths); do
        CHESSPIPE_KERNELS=$path parity "$bin" cpu "$1"
    done
}

@test "log-probabilities and the likeliest legal move match PyTorch" {
    on_every_path scores
}

@test "greedy decoding writes what generate() writes, whatever the batch" {
    on_every_path greedy
}

@test "the loss and every gradient match PyTorch" {
    on_every_path gradients
}

@test "five steps with gradient clipping give PyTorch's weights" {
    on_every_path five_steps
}

@test "bf16 is within twice PyTorch's own bf16 error, and its gradients point the same way" {
    on_every_path bf16
}

@test "char and board models play and learn as PyTorch's do, with dropout too" {
    for path in $(kernel_paths); do
        CHESSPIPE_KERNELS=$path scratch_parity "$bin" cpu "$fixtures"
    done
}

@test "the char and board checks fail on one slightly different weight, and on a NaN" {
    mkdir models
    cp -r "$fixtures"/model-v? models
    tensors nudge models/model-v2/valued/model.safetensors planes.weight 0.05
    tensors nudge models/model-v1/board/model.safetensors transformer.h.0.ln_1.weight 0.01
    for check in scores gradients five_steps; do
        run -1 scratch_parity "$bin" cpu models "$check"
        holds <(echo "$output") 'map(select(.figure > .limit).family) | unique == ["board", "valued"]'
    done
    mkdir -p tests/fixtures
    cp -r "$root/tests/support" tests
    cp -r "$fixtures/scratch" tests/fixtures
    tensors nudge tests/fixtures/scratch/char.safetensors hard.gradient.transformer.ln_f.weight nan
    root=$PWD run -1 scratch_parity "$bin" cpu "$fixtures" gradients
    holds <(echo "$output") 'map(select(.figure == null) | [.family, .what]) == [["char", "hard gradient"]]'
}

@test "the checks fail on other weights" {
    mkdir models
    cp -r "$BATS_FILE_TMPDIR"/{llama,qwen3} models
    sed -i 's/"lora_alpha": 5/"lora_alpha": 5.05/' models/qwen3/adapter/adapter_config.json
    sed -i "s|$BATS_FILE_TMPDIR|$PWD/models|" models/*/adapter/adapter_config.json
    for check in scores gradients five_steps; do
        run -1 python3 "$root/tests/support/parity.py" "$bin" cpu models "$check"
        holds <(echo "$output") 'map(select(.figure > .limit).family) | unique == ["qwen3"]'
    done
}
