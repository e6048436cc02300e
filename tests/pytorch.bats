#!/usr/bin/env bats
# Agreement with transformers and PEFT. tests/reference/pytorch_values.py made the expected values.
# shellcheck disable=SC2016,SC2154
load common
load model

@test "log-probabilities are PyTorch's, on every kernel path and both loss paths" {
    for family in llama qwen3; do
        use "$family"
        for path in $(kernel_paths); do
            CHESSPIPE_KERNELS=$path play --model "$model" --precision fp32 --scores >base.jsonl
            against "$family" base.jsonl 'errors($want.base_scores) | max < 1e-3'
            for loss in chunked dense; do
                CHESSPIPE_KERNELS=$path play --adapter "$model/adapter" --precision fp32 --scores --loss "$loss" >out.jsonl
                against "$family" out.jsonl 'errors($want.scores) | max < 1e-3'
            done
        done
    done
}

@test "bf16 is within twice PyTorch's own bf16 error, and is not fp32" {
    for family in llama qwen3; do
        use "$family"
        for path in $(kernel_paths); do
            CHESSPIPE_KERNELS=$path play --adapter "$model/adapter" --precision bf16 --scores >out.jsonl
            against "$family" out.jsonl 'errors($want.scores) | map(. * .) | add / length | sqrt |
                . > 1e-3 and . < 2 * $want.bf16_rms_error'
        done
    done
}

@test "greedy decoding writes what generate() writes, whatever the batch" {
    for family in llama qwen3; do
        use "$family"
        for size in 1 4 9; do
            play --adapter "$model/adapter" --precision fp32 --batch-size "$size" >out.jsonl
            # Decoders differ in how many replacement characters a broken sequence becomes.
            against "$family" out.jsonl 'def gist: map([(.raw_output | gsub("\ufffd+"; "?")), .output_tokens]);
                gist == ($want.greedy | gist)'
        done
    done
}

@test "legal rerank takes the move that PyTorch finds likeliest" {
    use qwen3
    play --adapter "$model/adapter" --precision fp32 --selection legal-rerank >out.jsonl
    against qwen3 out.jsonl 'map(.move) == ($want.scores | map(to_entries | max_by(.value).key)) and
        all(.legal and .selection == "legal-rerank" and .scores == null)'
}

@test "the loss and every gradient are PyTorch's" {
    for family in llama qwen3; do
        for objective in hard multipv; do
            use "$family" "$objective"
            for path in $(kernel_paths); do
                run=$family-$objective-$path
                CHESSPIPE_KERNELS=$path train "$run" --precision fp32 --max-steps 1 --max-grad-norm 0
                against "$family" "$run.jsonl" 'near(.[0].loss; $want.'"$objective"'[0].loss; 1e-4)'
                tensors gradient "$run" "$expected/$family.safetensors" "$objective.gradient." 1e-4
            done
        done
    done
}

@test "five clipped steps move the weights as PyTorch's do" {
    for family in llama qwen3; do
        for objective in hard multipv; do
            use "$family" "$objective"
            run=$family-$objective
            train "$run" --precision fp32 --epochs 5 --learning-rate 1e-2 --weight-decay 0.1 --max-grad-norm 0.5 --eval-every 1
            tensors change "$model/adapter" "$run/final" "$expected/$family.safetensors" "$objective.change." 1e-3
            against "$family" "$run.jsonl" '[., $want.'"$objective"'] | transpose | length == 5 and
                all(. as [$got, $step] | all($step | keys[]; near($got[.]; $step[.]; 1e-4)))'
        done
    done
}

@test "bf16 gradients point the same way" {
    use qwen3
    for path in $(kernel_paths); do
        CHESSPIPE_KERNELS=$path train "$path" --precision bf16 --max-steps 1 --max-grad-norm 0
        tensors gradient "$path" "$expected/qwen3.safetensors" multipv.gradient. 0.1
    done
}
