#!/usr/bin/env bats
# PEFT's adapters with modules_to_save or trainable_token_indices.
# tests/reference/peft_adapters.py made those in fixtures/peft.
# shellcheck disable=SC2016,SC2154
load ../support/common
load ../support/model
load ../support/text
load ../support/hub

made=$fixtures/peft

setup_file() {
    for family in llama llama3; do
        python3 "$root/tests/support/tiny_model.py" "$family" "$BATS_FILE_TMPDIR/$family"
    done
}

# has_scores EXPECTED NAME OPTION...: the player gives the scores that the file has for the adapter NAME.
has_scores() {
    jq -c --arg name "$2" 'select(.adapter == $name) | {fen, want: .scores}' "$1" |
        "$bin/gen-move" --precision fp32 --scores --jobs 1 "${@:3}" >out.jsonl
    holds out.jsonl '.[] | (.scores | INDEX(.move)) as $got | .want[] |
        .logprob - $got[.move].logprob | fabs < 1e-3'
}

# plays_and_merges FOLDER NAME BASE OPTION...: checks the adapter FOLDER/NAME against FOLDER/expected.jsonl.
plays_and_merges() {
    echo "$2"
    has_scores "$1/expected.jsonl" "$2" --adapter "$1/$2" --model "$3" "${@:4}"
    "$bin/model-merge" --adapter "$1/$2" --model "$3" --dtype fp32 --skip-check --out "merged-$2" "${@:4}"
    has_scores "$1/expected.jsonl" "$2" --model "merged-$2"
}

@test "PEFT's adapters have PEFT's scores, played and merged" {
    jq -r '"\(.adapter) \(.model)"' "$made/expected.jsonl" >cases
    while read -r name family; do
        plays_and_merges "$made" "$name" "$BATS_FILE_TMPDIR/$family" --prompt "$expected/prompt.txt"
    done <cases
    cat merged-{tied-rows,saved-tied,own-tokens,saved-embedding,saved-both}/config.json >configs
    holds configs 'map(.tie_word_embeddings) == [true, true, true, false, false] and .[2].vocab_size > 571'
}

@test "the corpus's adapters have PEFT's scores, played and merged" {
    needs_corpus
    for name in saved-modules token-rows; do
        plays_and_merges "$corpus/cases/heads" $name "$corpus/cases/heads/tied"
    done
}

@test "an adapter from the hub brings its own tokenizer" {
    serve_hub
    mkdir -p served/acme/own/refs
    cp -r "$made/own-tokens" "served/acme/own/$first"
    echo "$first" >served/acme/own/refs/main
    has_scores "$made/expected.jsonl" own-tokens --adapter acme/own --model "$BATS_FILE_TMPDIR/llama3" \
        --prompt "$expected/prompt.txt"
}

@test "lora-train refuses such an adapter before it reads any input" {
    fails_with 1 "merge it with model-merge, and train on the result" \
        "$bin/lora-train" --adapter "$made/tied-rows" --model "$BATS_FILE_TMPDIR/llama3" --out run <<<junk
}

@test "a damaged adapter is refused with the cause, by gen-move and by model-merge" {
    while IFS='|' read -r name change cause; do
        rm -rf a
        cp -r "$made/$name" a
        edit a/adapter_config.json "$change"
        family=$(jq -r --arg name "$name" 'select(.adapter == $name).model' "$made/expected.jsonl")
        fails_with 1 "$cause" play --adapter a --model "$BATS_FILE_TMPDIR/$family"
        fails_with 1 "$cause" \
            "$bin/model-merge" --adapter a --model "$BATS_FILE_TMPDIR/$family" --skip-check --out m
        [[ ! -e m ]]
    done <<'CASES'
tied-rows|.trainable_token_indices[0] = -1|not a token id
tied-rows|.trainable_token_indices[0] = 1.5|not a token id
tied-rows|.trainable_token_indices[0] = 4194304|not a token id
tied-rows|.trainable_token_indices[0] = 4194303|no row of embed_tokens for the added token 571
tied-rows|.trainable_token_indices[:2] = [7, 7]|lists the token 7 twice
tied-rows|.trainable_token_indices = [7]|x 22, where 1 x 22 is needed
tied-rows|.trainable_token_indices = "all"|not a list of token ids
tied-rows|.trainable_token_indices = {norm: [7]}|'norm' is not supported
tied-rows|.trainable_token_indices = {embed_tokens: .trainable_token_indices, lm_head: [7]}|its tied head
tied-rows|.trainable_token_indices = null|trainable_token_indices lists no tokens
untied-rows|.trainable_token_indices[0] = 4133|no row of lm_head for the added token 4133
saved-embedding|.modules_to_save += ["lm_head"]|lm_head.weight
CASES
    fails_with 1 "is 571 x 22, where 4133 x 30 is needed" \
        play --adapter "$made/saved-both" --model "$BATS_FILE_TMPDIR/llama"
    cp -r "$made/tied-rows" b
    cp "$made/own-tokens/tokenizer.json" b
    fails_with 1 "but it has embeddings for 571" play --adapter b --model "$BATS_FILE_TMPDIR/llama3"
}
