#!/usr/bin/env bats
# Models whose config.json ties the output head to the embedding, while their files say otherwise.
# The tiny Llama has a head of its own and the tiny Qwen3 a tied one, so PyTorch's values for them apply.
# shellcheck disable=SC2016,SC2154
load ../support/common
load ../support/model

# altered FAMILY stored|only|equal|short: a copy of that model in m, with a config that ties its head.
altered() {
    cp -r "$BATS_FILE_TMPDIR/$1" m
    jq '.tie_word_embeddings = true' "$BATS_FILE_TMPDIR/$1/config.json" >m/config.json
    [[ $2 == stored ]] || tensors store_head m/model.safetensors model.embed_tokens.weight "$2"
}

# agrees_with_pytorch FAMILY: the model in m plays, trains and merges like that family's tiny model.
agrees_with_pytorch() {
    play --model m --precision fp32 --scores >out.jsonl
    against "$1" out.jsonl 'errors($want.base_scores) | max < 1e-3'
    use "$1" hard
    train run --model m --precision fp32 --max-steps 1 --max-grad-norm 0
    tensors gradient run "$expected/$1.safetensors" hard.gradient. 1e-4
    "$bin/model-merge" --adapter m/adapter --model m --dtype fp32 --skip-check --out merged
    play --model merged --precision fp32 --scores >out.jsonl
    against "$1" out.jsonl 'errors($want.scores) | max < 1e-3'
}

# planned MODEL: the bytes that a training run plans for, and the model's parameters.
planned() {
    train "$(mktemp -d -p .)" --model "$1" --max-steps 1 --manifest m.json
    holds m.json '.[0] | .training.planned_bytes > 0 and .model.parameters > 0' >&2 &&
        jq -c '[.training.planned_bytes, .model.parameters]' m.json
}

@test "a stored head that differs from the embedding is used, planned for and merged" {
    altered llama stored
    agrees_with_pytorch llama
    holds merged/config.json '.[0].tie_word_embeddings == false'
    planned m >got
    planned "$model" | same - got
}

@test "a head that is stored without an embedding is used as both" {
    altered qwen3 only
    agrees_with_pytorch qwen3
    "$bin/model-merge" --adapter m/adapter --model "$model" --dtype fp32 --skip-check --out usual
    cmp {usual,merged}/model.safetensors
}

@test "a stored copy of the embedding is held once, unless it differs in its last element" {
    altered qwen3 equal
    use qwen3
    planned m >got
    planned "$model" | same - got
    printf '\x01\x40' | dd of=m/model.safetensors bs=1 conv=notrunc status=none seek=$(($(stat -c %s m/model.safetensors) - 2))
    { planned m && planned "$model"; } >both
    holds both '.[0][1] - .[1][1] == 4099 * 21 and .[0][0] - .[1][0] >= 2 * 4099 * 21'
}

@test "a stored head of the wrong shape is refused, and so is an untied head in a char model" {
    altered qwen3 short
    fails_with 1 "tensor lm_head.weight: is 4098 x 21, where 4099 x 21" play --model m
    cp -r "$fixtures/model-v1/char" char
    tensors store_head char/model.safetensors transformer.wte.weight equal
    "$bin/gen-move" --model char --limit 1 "$positions"
    tensors nudge char/model.safetensors lm_head.weight 1
    fails_with 1 "a char model's head must be tied" "$bin/gen-move" --model char "$positions"
}

@test "the corpus's stored heads have the scores of transformers" {
    needs_corpus
    heads=$corpus/cases/heads
    for name in tied stored-head head-only; do
        jq -c --arg name $name 'select(.model == $name and .adapter == null) | {fen, want: .scores}' \
            "$heads/expected.jsonl" | "$bin/gen-move" --model "$heads/$name" --precision fp32 --scores >out.jsonl
        holds out.jsonl 'length > 0 and all((.scores | INDEX(.move)) as $got | .want | length > 0 and
            all(.logprob - $got[.move].logprob | fabs < 1e-3))'
    done
}
