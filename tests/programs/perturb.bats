#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2016
load ../support/common

expected=$fixtures/puzzle-data/expected.jsonl

perturb() { "$bin/perturb" "$@"; }
records() { jq -c .record "$expected"; }

@test "flipped and mirrored boards and moves are python-chess's" {
    records | jq -c '{fen, solution, played: .solution, target_move: .solution, teacher_id: "t",
        teacher_moves: [{move: .solution, score_cp: -7}]}' >in
    for case in flip:--flip mirror:--mirror "both:--flip --mirror"; do
        # shellcheck disable=SC2086
        perturb ${case#*:} in >out
        jq -c '[.fen, .solution]' out | same - <(jq -c ".${case%:*} // empty" "$expected")
        holds out 'all(.played == .solution and .target_move == .solution and .teacher_id == "t" and
            .teacher_moves == [{move: .solution, score_cp: -7}])'
    done
}

@test "a mirrored puzzle is whole or absent in any order, and --originals has the same records" {
    records | tac >in
    perturb --mirror in >out
    jq -s 'group_by(.record.puzzle_id)[] | select(all(.mirror))[].record.position_id' "$expected" | sort >want
    jq .position_id out | sort | same - want
    holds out 'length > 10 and all(.puzzle_id != "p1")'
    perturb --mirror --originals in | same - <(grep -Ff want in)
}

@test "--counters changes neither the position nor a halfmove clock that matters" {
    records >in
    perturb --counters in >out
    jq -c '.fen | split(" ")' in | paste -d, - <(jq -c '.fen | split(" ")' out) | sed 's/.*/[&]/' >pairs
    holds pairs 'all(.[0][:4] == .[1][:4] and .[0][5] != .[1][5] and
        (.[0][4] == .[1][4]) == (.[0][3] != "-" or (.[0][4] | tonumber) >= 40) and
        (.[1][4] | tonumber) <= 2 * (.[1][5] | tonumber) - 2)'
    tac in | perturb --counters | tac | cmp - out
    perturb --counters --seed 1 in | differ - out
}

@test "perturb swaps the sides' fields, drops stale results, and passes the rest on" {
    echo '{"mine": 1.50, "fen":"6k1/5ppp/8/8/8/8/5PPP/4R1K1 w - - 0 30","ply":58,"solution":["e1e2","g8f8"],
        "white_rating":1500,"white_eval_cp":25,"result":"1-0","token_version":1,"prompt_ids":[1],"regret_cp":3}' |
        tr -d '\n' | "$bin/gen-move" --player random >in
    perturb --flip in | perturb --mirror >out
    grep -F '{"mine": 1.50,' out
    holds out ".[0].position_id == $(jq .position_id in)"
    holds out '.[0] | del(.position_id) == {mine: 1.5, fen: "1k1r4/ppp5/8/8/8/8/PPP5/1K6 b - - 0 30", ply: 59,
        solution: ["d8d7", "b1c1"], black_rating: 1500, white_eval_cp: -25, result: "0-1", perturbations: ["flip", "mirror"]}'
    fails_with 1 "stdin:1: played: 'e1f2' is illegal" perturb --flip < <(jq -c '.played = "e1f2"' in)
    fails_with 2 "give --flip" perturb in
}

@test "compare pairs the original and the perturbed runs" {
    records | jq -c '{fen, solution}' >in
    perturb --flip --mirror --counters --originals in | "$bin/gen-move" --player material >a
    perturb --flip --mirror --counters in | "$bin/gen-move" --player material >b
    "$bin/compare" a b >out
    holds out ".[0] | .positions == $(grep -vc '"both":null' "$expected") and .altered_positions == .positions"
}

@test "perturb refuses a seed that it would not use" {
    fails_with 2 "--seed does not apply without --counters" "$bin/perturb" --flip --seed 1 /dev/null
}

@test "--play writes the position after the move or the target, without the labels of the position before" {
    start='rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1'
    jq -nc --arg fen "$start" '{fen: $fen} + ({played: "d2d4", move: "e2e4", white_eval_cp: 20, game_id: "g", split: "test"},
        {solution: "g1f3", puzzle_id: "p", position_id: "p-0"}, {played: "d2d4", move: null}, {move: "e2e5"},
        {fen: "6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1", move: "a1a8"})' >in
    fails_with 0 'left out 3 records' "$bin/perturb" --play in
    holds <(echo "$output") '. == [{fen: "rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq - 0 1", game_id: "g", split: "test"},
        {fen: "rnbqkbnr/pppppppp/8/8/8/5N2/PPPPPPPP/RNBQKB1R b KQkq - 1 1", puzzle_id: "p"}]'
    fails_with 1 'stdin:1: no teacher_moves' "$bin/perturb" --play <<<"{\"fen\":\"$start\"}"
    fails_with 2 '--flip does not apply' "$bin/perturb" --play --flip in
}
