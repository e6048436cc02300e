#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154
load ../support/common
load ../support/engine
load ../support/service

# ask [ITEMS [OPTION...]]: asks the mock service for one move from the starting position.
ask() { starts 1 | "$bin/gen-move" --player "$api${1:+,$1}" "${@:2}" >out; }

# play [ITEMS [OPTION...]]: plays one game as White, which ends at the model's first legal move.
play() {
    starts 1 >openings
    "$bin/elo-play" --rules arena --player "$api,tries=3${1:+,$1}" --opponent random --games 1 --max-plies 1 \
        --openings openings "${@:2}" >out
}

@test "a request has one user message and temperature 0, and its record has tokens and cost" {
    serve say:e2e4
    ask prompt-price=2,completion-price=10
    holds requests.jsonl '.[0] | .path == "/v1/chat/completions" and .key == null and (.body | .model == "acme/one" and
        .temperature == 0 and .stream and [.messages[].role] == ["user"] and (has("max_tokens") | not))'
    holds out '.[0] | [.player, .move, .legal, .prompt_tokens, .output_tokens, .reasoning_tokens, .cost] ==
        ["acme/one", "e2e4", true, 100, 10, 4, 0.0003]'
    ask stream=false
    holds out '.[0] | .move == "e2e4" and has("cost") and .cost == null'
    "$bin/gen-move" --player random out >again
    holds again '.[0] | has("cost") or has("reasoning_tokens") | not'
    serve costly
    ask prompt-price=2,completion-price=10
    holds out '.[0].cost == 0.25'
}

@test "reasoning is asked for in either dialect, with no temperature" {
    serve say:e2e4
    ask reasoning=high,max-tokens=900
    ask reasoning=low,dialect=openrouter,provider=Acme
    ask reasoning-tokens=500,dialect=openrouter
    holds requests.jsonl 'map(.body | del(.model, .messages, .stream, .stream_options)) == [
        {max_tokens: 900, reasoning_effort: "high"}, {reasoning: {effort: "low"}, provider: {order: ["Acme"]}},
        {reasoning: {max_tokens: 500}}]'
}

@test "endpoint=completions sends the raw prompt, with a limit" {
    serve "say: e2e4 e7e5"
    printf 'Board {fen} ->' >prompt
    ask endpoint=completions --prompt prompt
    holds requests.jsonl '.[0] | .path == "/v1/completions" and .body.max_tokens == 8 and
        .body.prompt == "Board rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1 ->"'
    holds out '.[0].move == "e2e4"'
}

@test "requests go out together, records keep their order, and a failure names its line" {
    serve by-twelves
    starts 24 | "$bin/gen-move" --player "$api,requests=12,tries=1" >out
    holds requests.jsonl 'length == 24'
    holds out 'map(.fen | split(" ")[5] | tonumber) == [range(1; 25)]'
    serve say:e2e4 say:e2e4 status:400
    fails_with 1 "out:3: 127.0.0.1: HTTP 400" "$bin/gen-move" --player "$api,requests=1" out
}

@test "puzzle-solve works with a hosted model" {
    serve "say:Ra8#"
    echo '{"puzzle_id": "p", "fen": "6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1", "solution": "a1a8"}' >puzzle
    "$bin/puzzle-solve" --player "$api,prompt-price=1,completion-price=1" puzzle >out
    holds out '.[0] | .correct and .replies[0].cost == 0.00011'
}

@test "a transient failure is retried, is never a strike, and aborts the game after the last try" {
    for step in status:{408,409,429,500,502,503,504,529,402:0} hang-up top-error choice-{502,network} finish-error broken-off not-json \
        only-reasoning error-{line,object}; do
        echo "$step"
        serve "$step" say:e2e4 "$step"
        play
        holds out '.[0] | .moves == ["e2e4"] and (.attempts | length) == 1'
        play
        holds out '.[0] | .result == "*" and .termination == "api_error" and .attempts == [] and (.failure | test("3 times"))'
        holds requests.jsonl 'length == 5'
    done
}

@test "the manifest counts reasoning with no answer as a failed request" {
    serve status:500 only-reasoning say:e2e4
    ask tries=3 --manifest m
    holds m '[.. | objects | select(has("failed_requests")) | [.requests, .failed_requests]] == [[3, 2]]'
}

@test "silence, a timeout and a refused connection are transient failures" {
    serve silence say:e2e4 silence say:e2e4
    fails_with 0 "the stream went silent; trying again" play silence=0.2
    fails_with 0 "Timeout was reached; trying again" play timeout=0.5
    holds out '.[0].moves == ["e2e4"]'
    kill "$service_pid" && wait "$service_pid" || service_pid=
    play
    holds out '.[0] | .result == "*" and (.failure | test("connect.*3 times"))'
}

@test "any other failure aborts at once, and no redirect is followed" {
    for step in status:{307,400,403,404} choice-400 endless-line; do
        echo "$step"
        serve "$step"
        play
        holds out '.[0] | .result == "*" and .attempts == []'
        holds requests.jsonl 'length == 1'
    done
    fails_with 1 "over 8 MiB" ask
}

@test "a bad key or no credit ends a player's games, and so do three aborted games in a row" {
    for step in status:{401,402,400,429:7200} no-quota; do
        serve "$step"
        fails_with 1 "got no more games" play requests=1 --games 40 --batch-size 1 --jobs 1 --max-plies 2
        holds out '(.[-1] | has("failure_version")) and (.[:-1] | length <= 4 and length > 0 and all(.result == "*"))'
    done
}

@test "an aborted game is left out of a report, and is played again from the journal" {
    serve status:400 say:e2e4
    play "" --journal j
    cp out first
    play "" --journal j
    holds out 'map(.result) == ["1/2-1/2"]'
    fails_with 0 "first:1: left out" "$bin/report" first out
    holds <(echo "$output") 'map(.games) == [1]'
}

@test "Retry-After is obeyed, and the backoff doubles" {
    serve status:429:1 status:500 status:500 say:e2e4
    ask wait=0.1
    holds requests.jsonl 'map(.at) | .[1] - .[0] >= 1 and .[2] - .[1] >= 0.2 and .[3] - .[2] >= 0.4'
    serve status:503:86400
    fails_with 1 "asks for a wait of 86400 s" ask
}

@test "a stream may be split anywhere, and its lines may be long" {
    serve split long-line
    ask "" --extraction lenient
    holds out '.[0] | .raw_output == "\u265f e2e4" and .legal'
    play
    holds out '.[0] | .moves == ["e2e4"] and (.attempts[0] | .omitted_bytes + (.raw_output | length) == 300004)'
}

@test "an empty, unreadable or illegal reply is a strike, and the second of a game loses" {
    for step in null say: "say:I resign" say:e2e5; do
        serve "$step"
        play
        holds out '.[0] | .result == "0-1" and .termination == "illegal_move" and (.attempts | length) == 2'
    done
    serve say:e2e5 "say:After much thought I play Nf3." say:a1a8
    play "" --max-plies 200
    holds out '.[0] | .result == "0-1" and [.attempts[] | [.ply, .legal]] == [[0, false], [0, true], [2, false]]'
    holds requests.jsonl 'map(.body.messages[0].content) | (.[0] | test("white.*No moves.*8 r n b q k b n r"; "p") and
        (test("g1f3|refused") | not)) and (.[1] | test("e2e5 was refused")) and
        (.[2] | test("1\\. Nf3 .*\\*\\*.*> After much thought"; "p") and (test("refused") | not))'
}

@test "lenient extraction takes the first rule that finds a move" {
    local -A moves=(["Not d2d4 but E2E4!"]=e2e4 ["e2e4, or rather e2e5"]=e2e5 [Nb1c3]=b1c3 ["nf3."]=g1f3 ["1. e4"]=e2e4
        ["I would like e4, or maybe Nc3"]=b1c3 ["I would not play Qh5 but d4"]=d2d4 ["xe2e4y"]=null)
    for reply in "${!moves[@]}"; do
        serve "say:$reply"
        ask "" --extraction lenient
        [[ $(jq -r .move out) == "${moves[$reply]}" ]]
    done
}

@test "a key goes to its own host only, and is written nowhere" {
    export OPENROUTER_API_KEY=sk-router-secret OPENAI_API_KEY=sk-openai-secret CHESSPIPE_KEY_LOCALHOST=sk-other-secret
    serve say:e2e4 status:500 echo-key status:401
    ask
    export CHESSPIPE_KEY_127_0_0_1=$'sk-own-secret\r\n'
    play "" --journal j --manifest m --pgn pgn 2>log
    cp out first
    play 2>>log || true
    holds requests.jsonl 'map(.key) == [null] + [range(3) | "Bearer sk-own-secret"]'
    grep -q 'Bearer \[key\]' first log out
    run -1 grep secret first out j m pgn log
}

@test "a key is refused in a spec, and is not sent in the clear" {
    local dry=("$bin/arena-play" --dry-run --player random --player)
    fails_with 2 "from the environment only" "${dry[@]}" api:m,api-key=sk-secret
    [[ $stderr != *secret* ]]
    fails_with 1 "no user, password or query" "${dry[@]}" api:m,url=https://me:sk-secret@127.0.0.1/v1
    [[ $stderr != *secret* ]]
    fails_with 1 "not an http" "${dry[@]}" api:m,url=file:///v1
    CHESSPIPE_KEY_MY__BOX_INVALID=sk-secret fails_with 1 "unencrypted" "${dry[@]}" api:m,url=http://my-box.invalid/v1
}

@test "the paid replies of a batch that fails are kept in the journal, and not asked for again" {
    starts 4 'solution: "e2e4"' >in
    for program in gen-move puzzle-solve; do
        serve say:e2e4 status:400 say:d2d4
        local ask=("$bin/$program" --player "$api,requests=1" --journal "$program.journal" in)
        fails_with 1 "in:2: 127.0.0.1: HTTP 400" "${ask[@]}"
        [[ -z $output ]]
        [[ $program != gen-move ]] || holds requests.jsonl 'length == 2'
        "${ask[@]}" >out
        holds out 'map(.move) == ["e2e4", "d2d4", "d2d4", "d2d4"] and map(.fen[-1:]) == ["1", "2", "3", "4"]'
        "${ask[@]}" | cmp - out
        holds requests.jsonl 'length == 5'
    done
}

@test "an empty account is not asked again" {
    serve no-quota
    fails_with 1 "HTTP 429: empty" ask
    holds requests.jsonl 'length == 1'
}

@test "a default temperature or limit field is changed if the service refuses it" {
    serve strict
    starts 3 | "$bin/gen-move" --player "$api,requests=1,tries=1,max-tokens=900" >out
    holds out 'map(.move) == ["e2e4", "e2e4", "e2e4"]'
    holds requests.jsonl 'length == 5 and (.[-1].body | .max_completion_tokens == 900 and (has("temperature") | not))'
    fails_with 1 "does not support" ask temperature=0.5
    serve say:e2e4
    ask max-tokens=9,limit-field=max_completion_tokens
    holds requests.jsonl '.[0].body.max_completion_tokens == 9'
}

@test "a truncated or filtered answer is asked for once, and does not count as an illegal move" {
    local -A errors=([cut-thought]=truncated [cut-prose]=truncated [filtered]=filtered)
    for step in "${!errors[@]}"; do
        serve "$step"
        ask max-tokens=50 --extraction lenient 2>log
        holds out ".[0] | .error == \"${errors[$step]}\" and .move == null and .finish_reason"
        [[ $step == filtered ]] || grep -q 'limit of 50 tokens; raise max-tokens=' log
        holds requests.jsonl 'length == 1'
        cat out >>moves
        play max-tokens=50
        holds out ".[0] | .result == \"*\" and .termination == \"${errors[$step]}\""
        starts 1 'solution: "e2e4"' | "$bin/puzzle-solve" --player "$api,extraction=lenient" >out
        holds out ".[0].error == \"${errors[$step]}\""
    done
    serve cut-after-move
    ask max-tokens=50 --extraction lenient
    jq -c '.player_id = "one"' moves out | "$bin/report" >summary
    holds summary '.[0] | .legal_move_rate == 1 and .positions == 4 and
        .errors == {empty_output: 0, invalid_uci: 0, illegal_move: 0, truncated: 2, filtered: 1}'
}

@test "a marked answer before the cut counts, and a promotion without its piece is truncated" {
    serve cut-after-mark cut-promotion
    ask "" --extraction lenient
    echo '{"fen": "4k3/P7/8/8/8/8/8/4K3 w - - 0 1"}' | "$bin/gen-move" --player "$api" >>out
    holds out 'map([.move, .error]) == [["e2e4", null], [null, "truncated"]]'
}
