#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2016,SC2119,SC2120
load ../support/common
load ../support/engine

# The mock's best moves are e2e4 30, d2d4 20 and c2c4 10. Searched alone, g1f3 is 45 and any other is -70.
score() { "$bin/score-sf" --stockfish "$mock" --jobs 1 --manifest m.json "$@"; }
label() { "$bin/sf-label" --stockfish "$mock" "$@"; }

@test "regret is best minus played, at least 0, and null for an illegal move" {
    starts 1 'move: ("e2e4", "c2c4", "h2h4", "g1f3", "e2e5", "a1a1", null)' | label | score >out
    holds out 'map([.best_score_cp, .move_score_cp, .regret_cp]) == [[30, 30, 0], [30, 10, 20], [30, -70, 100],
        [30, 45, 0], [30, null, null], [30, null, null], [30, null, null]] and all(.judge_id == .teacher_id)'
    holds m.json '.[0] | .scoring == {labels_reused: 7, labels_missing: 0, labels_foreign: 0, moves_searched: 2}
        and (.engine | .name == "Mock 1" and .nodes == 50000 and .MultiPV == "3" and .searches == 2)'
    grep -qx 'go nodes 50000 searchmoves h2h4' mock.log
}

@test "an unlabelled position gains the judge's label, and keeps its target" {
    starts 1 'move: "d2d4", target_move: "a2a3"} + ({}, {teacher_moves: []}, {teacher_moves: null}) + {' | score >out
    holds out 'length == 3 and all(.regret_cp == 10 and .teacher_id == .judge_id and .target_move == "a2a3"
        and (.teacher_moves | map(.move)) == ["e2e4", "d2d4", "c2c4"])'
    holds m.json '.[0].scoring.labels_missing == 3'
}

@test "another teacher's label is kept, and does not affect the regret" {
    starts 1 'move: "d2d4", teacher_moves: [{move: "d2d4", score_cp: 900}], teacher_id: ("other", null)' >in
    starts 1 'move: "d2d4"' | label --multipv 1 >>in
    fails_with 0 "searched 3 labelled positions again" score in
    echo "$output" >out
    holds out 'all(.best_score_cp == 30 and .regret_cp == 10 and .judge_id != .teacher_id)'
    jq -c 'del(.judge_id, .best_score_cp, .move_score_cp, .regret_cp)' out | same - in
}

@test "score-sf refuses a record with no usable move field" {
    fails_with 1 "stdin:1: no move; gen-move adds it" score < <(starts 1)
    for move in '"e4"' '""' 5; do
        fails_with 1 "stdin:1: move is neither null nor a UCI move" score < <(starts 1 "move: $move")
    done
}

@test "an engine that ignores searchmoves is caught" {
    printf 'info depth 1 score cp 30 pv e2e4\nbestmove e2e4' >replay
    MOCK_REPLAY=replay fails_with 1 "e2e4, when asked to search only h2h4" score < <(starts 1 'move: "h2h4"')
}

@test "Stockfish's regrets are the same with or without labels, a cache or a kill" {
    real() { "$bin/score-sf" --nodes 2000 "$@"; }
    scores() { jq -c '[.best_score_cp, .move_score_cp, .regret_cp, .teacher_moves]'; }
    head -n 8 "$positions" | jq -c '.move = .legal_moves[0]' >in
    real --jobs 1 in >want
    holds want '.[0] | .move == "b2b3" and .best_score_cp == 99999 and .move_score_cp == -99999 and .regret_cp == 199998'
    "$bin/sf-label" --nodes 2000 --cache c.db in | real --cache c.db --jobs 3 | scores | same - <(scores <want)
    real --cache c.db --manifest m.json in | cmp - want
    holds m.json '.[0].engine.searches == 0'
    killed_midway in "$bin/score-sf" --nodes 2000
    real --journal j in | cmp - want
}
