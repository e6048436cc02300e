#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2016
load ../support/common
load ../support/engine

play() { "$bin/gen-move" --player "$@"; }
untimed() { jq -c 'del(.latency_ms)'; }

@test "gen-move writes every field, and replaces an older answer and the fields derived from it" {
    starts 1 'move: "a2a3", scores: [], prompt: "p", regret_cp: 5, note: "kept"' | play random >out
    holds out '.[0] | keys_unsorted == ["fen", "note", "position_id", "player", "player_id", "selection",
        "prompt_id", "raw_output", "move", "legal", "error", "latency_ms", "prompt_tokens", "output_tokens"]
        and .player == "random" and .raw_output == .move and .legal and .latency_ms >= 0
        and ([.selection, .prompt_id, .error, .prompt_tokens, .output_tokens] | all(. == null))'
}

@test "random plays legal moves that depend on the seed and the position alone" {
    play random "$positions" | untimed >want
    holds want 'length == 16 and all(.move as $move | IN(.legal_moves[]; $move))'
    tac "$positions" | play random --batch-size 3 | tac | untimed | cmp - want
    play random --seed 7 "$positions" | cat want - >both
    holds both '(map(.player_id) | unique | length) == 2 and (.[:16] | map(.move)) != (.[16:] | map(.move))'
}

@test "random is uniform" {
    starts 4000 | play random >out
    # 43.8 is the 0.999 quantile of chi-square with 19 degrees of freedom.
    holds out 'group_by(.move) | length == 20 and (map((length - 200) | . * . / 200) | add) < 43.8'
}

@test "material plays a move that python-chess finds best for material" {
    for seed in 1 2 3; do play material --seed $seed "$positions"; done >out
    holds out 'length == 48 and all(.move as $move | IN(.greediest[]; $move)) and (.[:3] | map(.move)) == ["e1e8", "a7b8q", "d4e3"]'
}

@test "stockfish at full strength is deterministic, however many engines run" {
    play stockfish:nodes=2000 --jobs 1 "$positions" | untimed >want
    holds want 'length == 16 and all(.legal and .player == "stockfish:nodes=2000") and .[0].move == "e1e8"'
    tac "$positions" | play stockfish:nodes=2000 --jobs 3 | tac | untimed | cmp - want
    head -n 2 "$positions" | play stockfish:elo=min --manifest m.json >out
    holds out 'all(.legal and (.player | test("^stockfish:elo=13[25]0$")))'
    holds m.json '.[0] | .engine.movetime_ms == 100 and .player.name == "stockfish:elo=\(.engine.UCI_Elo)"'
}

@test "an Elo is checked against the engine's range, and turns the limit on" {
    starts 1 >in
    for elo in 1399 2801; do
        fails_with 1 "UCI_Elo is from 1400 to 2800, not $elo" play stockfish:elo=$elo --stockfish "$mock" in
    done
    for spec in elo=min elo=1400,name=Weak elo=2800 elo=2800,nodes=9; do
        play "stockfish:$spec" --stockfish "$mock" in
    done >out
    holds out 'map(.player) == ["stockfish:elo=1400", "Weak", "stockfish:elo=2800", "stockfish:elo=2800,nodes=9"]
        and .[0].player_id == .[1].player_id and (map(.player_id) | unique | length) == 3'
    grep -qx 'setoption name UCI_LimitStrength value true' mock.log
    [[ $(grep ^go mock.log | uniq) == $'go movetime 100\ngo nodes 9' ]]
}

@test "a bad answer is recorded, and a failed engine is not" {
    starts 3 >in
    MOCK_FAULT=illegal play stockfish --stockfish "$mock" in >out
    holds out 'length == 3 and all(.move == "e2e5" and .legal == false and .error == "illegal_move")'
    echo 'bestmove (none)' >replay
    MOCK_REPLAY=replay play stockfish --stockfish "$mock" in >out
    holds out 'all(.raw_output == "(none)" and .move == null and .error == "invalid_uci")'
    export MOCK_FAULT=crash
    MOCK_WHEN=once play stockfish --stockfish "$mock" in >out
    holds out 'map(.move) == ["e2e4", "e2e4", "e2e4"]'
    MOCK_WHEN=' 0 2' fails_with 0 "in:2: $mock: was killed" play stockfish --stockfish "$mock" --skip-bad in
    [[ $stderr == *"wrote 2, skipped 1" ]]
    fails_with 1 "3 times in a row" play stockfish --stockfish "$mock" --skip-bad in
    [[ -z $output ]]
    eventually no_mock_runs
}

@test "gen-move resumes after kill -9, for the same player only" {
    play material "$positions" | untimed >want
    killed_midway "$positions" "$bin/gen-move" --player material --batch-size 1
    play material --batch-size 1 --journal j --manifest m.json "$positions" >out
    untimed <out | cmp - want
    holds m.json '.[0].resumed >= 4'
    play material --batch-size 1 --journal j "$positions" | cmp - out
    fails_with 1 "cannot resume: it was made with player_id" play material --seed 1 --journal j "$positions"
}

@test "a bad record stops gen-move after the records before it" {
    { starts 2 && echo '{"fen":"x"}' && starts 1; } >in
    fails_with 1 "in:3: bad fen" play random in
    ((${#lines[@]} == 2))
    fails_with 0 "wrote 3, skipped 1" play random --skip-bad in
}

@test "a mistake in naming the player is a usage error" {
    fails_with 2 "Give --model, --adapter or --player" "$bin/gen-move"
    fails_with 2 "are for whole games" play human
    fails_with 2 "are for whole games" play model:m,selection=retry
    fails_with 2 "needs a model's name" play api
    fails_with 2 "did you mean 'nodes'" play stockfish:node=5
    fails_with 2 "are for models, and the player is 'random'" play random --scores
    fails_with 2 "are for models" play random --adapter run/final
}

@test "an option that does nothing for the player is refused" {
    starts 1 >in
    fails_with 2 "--selection does not apply" play random --selection legal-rerank in
    fails_with 2 "--precision does not apply" play material --precision fp32 in
    fails_with 2 "give max-tokens=" play api:m,url=http://127.0.0.1:9/v1 --max-new-tokens 5 in
}
