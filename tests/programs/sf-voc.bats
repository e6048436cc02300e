#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # jq's variables, and common.bash's
load ../support/common
load ../support/engine
load ../support/report

export MOCK_OPTIONS='option name MultiPV type spin default 1 min 1 max 5
option name UCI_ShowWDL type check default false'

# moves COUNT: prints up to COUNT positions of the demo games, within the default ply limits.
moves() { "$bin/pgn-sample" --count "$1" --minimum-ply 15 "$root/data/demo.pgn" | jq -c 'select(.ply <= 75)'; }

@test "the measures equal those of python-chess with the same Stockfish" {
    needs_python_chess
    moves 45 >in
    echo '{"fen": "7k/8/8/8/8/8/6q1/7K w - - 0 20", "played": "h1g2"}' >>in
    "$bin/sf-voc" --jobs 2 in >out
    holds out 'any(.voc > 0) and any(.move_quality < 0) and .[-1].top_two_gap == null'
    "$python_chess" "$root/tests/reference/voc_values.py" "$(PATH=$PATH:/usr/games command -v stockfish)" <in >want
    agrees out want 100
}

@test "only the window is measured, on both sides of each edge" {
    for fields in 'ply: '{14,15,75,76} 'ply: 20, opponent_clock: '{59.9,60,null}; do starts 1 "$fields"; done >in
    echo '{"fen": "7k/8/8/8/8/8/8/7K w - - 0 20"}' >>in
    "$bin/sf-voc" --jobs 1 --manifest m in >out
    holds out 'map(.voc != null) == [false, true, true, false, false, true, true, false] and
        all(.move_quality == null) and (map(.voc_id) | unique | length == 1)'
    holds m '.[0].outside_window == 4'
    "$bin/sf-voc" --jobs 1 --minimum-ply 14 --maximum-ply 76 --minimum-opponent-clock 0 --depth 1 out >again
    holds again ".[:7] | all(.voc == 0 and .voc_id != $(jq .voc_id out | uniq))"
}

@test "a journal resumes after kill -9, and refuses another window" {
    moves 20 >in
    "$bin/sf-voc" --jobs 2 in >whole
    killed_midway in "$bin/sf-voc" --jobs 1
    "$bin/sf-voc" --jobs 1 --journal j in 2>err | cmp - whole
    shows err 'resumed after'
    fails_with 1 maximum_ply "$bin/sf-voc" --maximum-ply 60 --journal j in
}

@test "a bad record, and an engine that gives no WDL, are reported" {
    starts 1 'ply: 20, played: "e2e5"' >in
    fails_with 1 'in:1: played: ' "$bin/sf-voc" --stockfish "$mock" in
    starts 1 'opponent_clock: "1:00"' >in
    fails_with 1 'in:1: opponent_clock is not a number' "$bin/sf-voc" --stockfish "$mock" in
    starts 1 'ply: 20' >in
    fails_with 1 'e2e4 has no wdl' "$bin/sf-voc" --stockfish "$mock" --skip-bad in
    fails_with 1 'has no option UCI_ShowWDL' env -u MOCK_OPTIONS "$bin/sf-voc" --stockfish "$mock" in
}
