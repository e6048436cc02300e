#!/usr/bin/env bats
# The harnesses of `make fuzz`, with no fuzzer, over their seeds and over every input that once broke a parser.
# shellcheck disable=SC2154
load ../support/common

replay() {
    "$root/tests/fuzz/seeds.sh" "$1" seeds
    local seeds=("$PWD"/seeds/*)
    cd "$root" || return
    [[ $("build/tests/fuzz/$1" "${seeds[@]}") == "${#seeds[@]}" ]]
}

@test "FEN" { replay fen; }
@test "SAN" { replay san; }
@test "UCI, from an engine and from a GUI" { replay uci; }
@test "event streams" { replay events; }
@test "JSON" { replay json; }
@test "PGN" { replay pgn; }
@test "safetensors" { replay safetensors; }
@test "tokenizers and their texts" { replay tokenizer; }
