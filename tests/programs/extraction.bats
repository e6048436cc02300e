#!/usr/bin/env bats
# Move extraction through the programs. tests/unit/extract.c covers the many spellings of a move.
# shellcheck disable=SC2154,SC2016
load ../support/common
load ../support/service

start='{"fen":"rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1"}'
puzzle='{"fen":"6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1","solution":"a1a8"}'

# credits MOVE REPLY OPTION...: checks that gen-move finds MOVE in REPLY.
credits() {
    serve "say:$2"
    "$bin/gen-move" --player "$api" "${@:3}" <<<"$start" >out
    [[ $(jq -r .move out) == "$1" ]]
}

@test "gen-move credits no move from a model's reasoning" {
    for extraction in first-word lenient; do
        credits e2e4 'd2d4 is dull </think> e2e4 it is' --extraction $extraction
        credits null '<think>d2d4 or c2c4</think> I pass' --extraction $extraction
    done
}

@test "lenient extraction takes the marked answer, and never reads a piece's move as a pawn's" {
    credits g1f3 'd2d4 is dull. **Final answer:** $\boxed{\text{Nf3}}$' --extraction lenient
    credits g1f3 '♘f3' --extraction lenient
    credits g1f3 'Knight to f3' --extraction lenient
}

@test "puzzle-solve credits no move from a model's reasoning" {
    for mode in normal modulo; do
        serve 'say:<think> a1a8 might mate </think> e1e2' 'say:<think> e1e2 is slow </think> a1a8'
        for _ in wrong right; do
            "$bin/puzzle-solve" --player "$api" --mode $mode --max-attempts 1 <<<"$puzzle"
        done >out
        holds out 'map([.move, .correct]) == [["e1e2", false], ["a1a8", true]]'
    done
}
