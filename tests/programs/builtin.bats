#!/usr/bin/env bats
# The model that comes with chesspipe.
# shellcheck disable=SC2154
load ../support/common

folder=$root/share/chesspipe/builtin
mate='6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1'

found() { "$1" --model builtin | jq -r .folder; }

@test "the built-in model is found from any folder, through a link, and in a copy of bin and share" {
    ln -s "$bin/model-get" link
    [[ $(found ./link) -ef $folder ]]
    mkdir -p "my prefix/bin"
    cp "$bin/model-get" "my prefix/bin"
    fails_with 1 'the built-in model is not in' "my prefix/bin/model-get" --model builtin
    cp -r "$checkout/share" "my prefix"
    [[ $(found "my prefix/bin/model-get") -ef "my prefix/share/chesspipe/builtin" ]]
    fails_with 1 '--revision is for a model on the hub' ./link --model builtin --revision main
}

@test "a local folder named builtin takes precedence only if it holds a model" {
    mkdir builtin
    [[ $(found "$bin/model-get") -ef $folder ]]
    cp "$fixtures"/model-v1/board/* builtin
    [[ $(found "$bin/model-get") -ef builtin ]]
}

@test "the weights match the model card, and are under 8 MB" {
    grep -q "$(sha256sum <"$folder/model.safetensors" | cut -c -64)" "$folder/README.md"
    (($(cat "$folder"/* | wc -c) < 8000000))
}

@test "without a legal-move mask, the model plays legal moves and beats the random player" {
    "$bin/pgn-sample" --count 200 "$root/data/demo.pgn" | "$bin/gen-move" --model builtin >out
    holds out 'length == 200 and (map(select(.legal)) | length) >= 195'
    "$bin/elo-play" --model builtin --selection legal-rerank --opponent random --games 40 | "$bin/report" >out
    holds out '.[0] | .wins >= 32 and .losses == 0' # games vary by CPU
}

@test "with no arguments, uci-bot plays with the built-in model" {
    printf '%s\n' uci "position fen $mate" go | "$bin/uci-bot" >out
    grep -x 'id name chesspipe builtin' out
    grep -x 'bestmove a1a8' out
}
