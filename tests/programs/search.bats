#!/usr/bin/env bats
# A board model's value, and --selection search. uci-bot.bats tests the search under UCI, and the unit test
# batched_search its proofs.
# shellcheck disable=SC2016,SC2154
load ../support/common
load ../support/model

valued=$fixtures/model-v2/valued
positions=$fixtures/scratch/positions.jsonl
mates=$fixtures/puzzles/mates.jsonl

search() { "$bin/gen-move" --model builtin --selection search "$@"; }

@test "records gain PyTorch's value under every selection, and lose it to a player that has none" {
    for selection in greedy legal-rerank; do
        "$bin/gen-move" --model "$valued" --precision fp32 --selection $selection "$positions" >out
        holds out '[map(.value), $want[0].values] | transpose[] | .[0] - .[1] | fabs < 1e-4' \
            --slurpfile want "$fixtures/scratch/valued.json"
    done
    holds out '(map(.value) | max - min > 0.1) and all(.value_cp as $cp | (2 * 0.00184 * $cp | exp) as $e |
        0.8 * ($e - 1) / ($e + 1) + 0.2 * $cp / 3000 - .value | fabs < 1e-3)'
    "$bin/gen-move" --model "$fixtures/model-v1/board" out >again
    holds again 'all(has("value") or has("value_cp") | not)'
}

@test "a model cannot search unless its value head is trained" {
    "$bin/model-init" --family board --width 8 --heads 1 --layers 1 --out new
    fails_with 0 'the value head stays untrained' "$bin/model-train" --model new --out run --max-steps 3 "$mates"
    "$bin/gen-move" --model run/final "$positions" >out
    holds out 'all(has("value") | not)'
    fails_with 1 'its value head is untrained' search --model run/final "$positions"
    for model in "$fixtures/model-v1/board" "$BATS_FILE_TMPDIR/llama"; do
        fails_with 1 'it has no value head' search --model "$model" "$positions"
        fails_with 1 'it has no value head' "$bin/tree-grow" --evaluator model --weights "$model" "$positions"
    done
    fails_with 0 'the value head will get worse' "$bin/model-train" --model "$valued" --out tuned --max-steps 1 "$mates"
}

@test "nodes are refused where nothing would search" {
    fails_with 2 '--nodes does not apply' "$bin/gen-move" --model builtin --nodes 9 "$positions"
    fails_with 2 '--nodes does not apply' "$bin/puzzle-solve" --player stockfish --nodes 9 "$mates"
    fails_with 2 'nodes needs selection=search' "$bin/elo-play" --player random --opponent model:builtin,nodes=9
    fails_with 2 'cannot search' "$bin/gen-move" --player api:any,selection=search "$positions"
    fails_with 2 '300000' search --nodes 300001 "$positions"
}

@test "a position's answer does not depend on the batch, the order or the threads" {
    "$bin/pgn-sample" --count 40 "$root/data/demo.pgn" >in
    answers() { search --nodes 60 "$@" | jq -c 'del(.latency_ms)' | sort; }
    answers --jobs 1 --batch-size 1 in >one
    tac in | answers --jobs 3 --batch-size 40 | cmp - one
    answers --jobs 16 --memory-limit 10M in | cmp - one
    holds one 'all(.legal and .selection == "search" and .player == "builtin,nodes=60" and .expansions <= 60)'
    "$bin/gen-move" --model builtin --selection legal-rerank in | jq -c '[.position_id, .move]' | sort >policy
    differ policy <(jq -c '[.position_id, .move]' one | sort)
    differ <(jq .player_id one) <(answers --nodes 61 in | jq .player_id)
}

@test "even a weak model's search finds most short mates, with the moves that python-chess accepts" {
    jq -c 'select(.puzzle_length - .index <= 2)' "$mates" >in
    search --model "$valued" --nodes 3000 in >out
    holds out 'map(select(.value_cp >= 99998)) | length >= 22 and any(.value_cp == 99998) and
        all(.move as $move | (.right | index($move)) and .value > 0.98)'
    "$bin/puzzle-solve" --model "$valued" --selection search --nodes 3000 in | "$bin/report" >figures
    holds figures '.[0] | .constrained and .position_accuracy > 0.75'
}

@test "one node takes a mate, and avoids a stalemate when ahead" {
    printf '{"fen":"%s"}\n' '6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1' '7k/8/4Q3/8/8/8/8/K7 w - - 0 1' >in
    for seed in {1..12}; do search --nodes 1 --temperature 100 --seed "$seed" in; done | jq -c .move | paste - - >out
    [[ $(cut -f1 out | sort -u) == '"a1a8"' && $(cut -f2 out | sort -u | wc -l) -gt 4 ]]
    run -1 grep -E 'e6(f7|g6)' out
}

@test "the search mates Stockfish with a queen or a rook, in elo-play" {
    printf '{"fen":"%s"}\n' '8/8/8/4k3/8/8/8/KQ6 w - - 0 1' '8/8/8/4k3/8/8/8/KR6 w - - 0 1' >endings
    "$bin/elo-play" --model builtin --selection search --nodes 400 --opponent stockfish:nodes=3000,option.Hash=1 \
        --openings endings --games 4 --max-plies 100 >out
    holds out 'map(select(.color == "white")) | length == 2 and all(.termination == "checkmate" and .white_expansions > 0)'
}

@test "a search plays in the arena, and counts as constrained" {
    "$bin/arena-play" --player model:builtin,selection=search,nodes=4 --anchor random,rating=400,scale=test --max-games 2 \
        --max-plies 20 --jobs 1 >games
    holds games '[.[].attempts[]?, .[].opponent_attempts[]?] | any(.expansions > 1 and .value)'
    "$bin/rate" games >rated
    holds rated 'any(.player == "builtin,nodes=4" and .constrained)'
}

@test "tree-grow takes priors and values from a model, and its trees feed the stopping study" {
    head -n 2 "$positions" >in
    "$bin/tree-grow" --evaluator model --weights "$valued" --expansions 5 --jobs 2 in >trees
    "$bin/tree-grow" --evaluator model --weights "$valued" --expansions 5 --jobs 1 in | cmp - trees
    "$bin/gen-move" --model "$valued" --scores --limit 1 in >root
    jq -c '.fen as $fen | .scores[] | {fen: $fen, move}' root | "$bin/perturb" --play | "$bin/gen-move" --model "$valued" >children
    holds trees '.[0].tree.expansions[0] | ($root[0].scores | map(.logprob | exp)) as $odds |
        (.moves / " ") == ($root[0].scores | map(.move)) and
        all([.priors, $odds] | transpose[]; .[0] - .[1] / ($odds | add) | fabs < 1e-4) and
        all([.wins, .losses, ($children | map(.value))] | transpose[]; .[0] - .[1] - .[2] | fabs < 2e-4)' \
        --slurpfile root root --slurpfile children children
    "$bin/stop-oracle" --min-range 0 trees >episodes
    holds episodes 'all(.advantages | length == 5)'
    "$bin/gen-move" --player search:model,expansions=3 in >out
    holds out 'all(.legal and .expansions == 3)'
    fails_with 2 '--children does not apply' "$bin/tree-grow" --evaluator model --children parent in
}
