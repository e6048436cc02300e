#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154
load ../support/common
load ../support/engine
load ../support/service

arena() { "$bin/arena-play" --jobs 1 --max-plies 12 "$@"; }
# anchor NAME RATING prints the spec of a material player with that fixed rating.
anchor() { echo "material,name=$1,rating=$2,scale=test"; }

@test "a new player meets random first, then anchors close in rating, in colour-swapped pairs up to the quota" {
    arena --player material --anchor "$(anchor far 2400)" --anchor "$(anchor near 1450)" --anchor random,rating=850,scale=test \
        --anchor-games 3 --concurrency 1 --pgn pgn >games
    holds games 'map(.opponent) | .[:2] == ["random", "random"] and (index("far") | not)'
    holds games 'group_by(.pair_id + .opponent) | all(map(.color) == ["white", "black"] and .[0].opening_id == .[1].opening_id)'
    holds games '(map(select(.opponent == "near")) | length) == 6 and all(.game_version == 1 and (.created_at | fromdate > 0))'
    [[ $(grep -c '^\[Event' pgn) == $(wc -l <games) ]]
    "$bin/report" games >/dev/null
}

@test "with no anchor close in rating, a player still meets the nearest one" {
    arena --player material --player random --anchor "$(anchor far 2900)" --anchor "$(anchor less 2600)" --max-plies 200 | "$bin/rate" >out
    holds out 'all(.is_linked) and any(.player == "less")'
}

@test "under mle, a player that always loses soon meets the lowest anchor, also in a resumed run" {
    serve say:no
    local entrants=(--player "$api,prompt-price=0,completion-price=0" --concurrency 1)
    for rating in 1400 1000 600 200; do entrants+=(--anchor "$(anchor "at$rating" $rating)"); done
    arena "${entrants[@]}" --max-games 12 --system glicko2 >running
    holds running 'length == 12 and all(.opponent != "at200")'
    arena "${entrants[@]}" --max-games 12 >fitted
    holds fitted 'map(.opponent) | .[0] == "at1400" and .[-4:] == [range(4) | "at200"]'
    arena "${entrants[@]}" --max-games 5 --system mle --journal j >/dev/null
    arena "${entrants[@]}" --max-games 12 --system mle --journal j | jq .game_id | same - <(jq .game_id fitted)
}

@test "an expensive opponent is avoided, and a reasoning model has a game limit" {
    serve "play:$bin/gen-move"
    arena --player material --player "$api,name=expensive,prompt-price=20,completion-price=20" --anchor "$(anchor near 1550)" \
        --concurrency 1 --max-games 2 >games
    holds games 'map([.player, .opponent]) == [range(2) | ["material", "near"]]'
    arena --player "$api,reasoning=low,prompt-price=0,completion-price=0" --anchor "$(anchor near 1500)" --reasoning-games 4 >games
    holds games 'length == 6'
}

@test "a killed run resumes, a finished one plays nothing, and a player can be added" {
    local entrants=(--player material --player random --anchor "$(anchor near 1450)" --concurrency 1)
    arena "${entrants[@]}" >whole
    arena "${entrants[@]}" --journal j --max-games 7 >first
    printf '{"game_version":1,"torn' >>j
    arena "${entrants[@]}" --journal j >resumed
    same first <(head -n 7 resumed)
    same <(jq -c 'del(.seconds, .created_at, .attempts)' whole) <(jq -c 'del(.seconds, .created_at, .attempts)' resumed)
    arena "${entrants[@]}" --journal j | cmp - resumed
    arena "${entrants[@]}" --journal j --player material,name=late >grown
    same resumed <(head -n "$(wc -l <resumed)" grown)
    holds grown 'any(.white == "late") and (map(.game_id) | unique | length) == length'
    fails_with 1 "seed" arena "${entrants[@]}" --journal j --seed 1
}

@test "the budget is checked before each request, and the journal remembers what was spent" {
    serve costly
    starts 1 >openings
    local entrants=(--player "$api,prompt-price=1,completion-price=1" --anchor "$(anchor near 1500)" --openings openings --concurrency 1)
    fails_with 0 'spent $0.5000 of $0.6' arena "${entrants[@]}" --budget 0.6 --journal j
    holds requests.jsonl 'length == 2'
    holds <(echo "$output") 'map([.result, .termination, .white_cost]) == [["*", "budget", 0.5]]'
    fails_with 0 'spent $0.5000 of $0.5' arena "${entrants[@]}" --budget 0.5 --journal j
    holds requests.jsonl 'length == 2'
}

@test "with prices and max-tokens, concurrent games never exceed the budget, and free games continue" {
    serve "play:$bin/gen-move"
    arena --player "$api,prompt-price=10,completion-price=10,max-tokens=10" --player material --anchor "$(anchor near 1500)" \
        --budget 0.25 --max-plies 40 --manifest m >games
    holds m '.[0] | .spent > 0 and .spent <= 0.25'
    holds requests.jsonl 'length * 0.0011 <= 0.25'
    holds games 'map(select(.player == "material" and .opponent == "near")) | length == 20'
}

@test "a request that times out, or gives no usage, still counts against the budget" {
    starts 1 >openings
    local entrants=(--anchor "$(anchor near 1500)" --openings openings --concurrency 1)
    serve silence
    arena --player "$api,prompt-price=1,completion-price=100,max-tokens=1000,timeout=0.2" "${entrants[@]}" --budget 0.205 --journal j >games
    holds requests.jsonl 'length == 2'
    holds games 'map([.termination, .white_cost]) == [["budget", null]]'
    arena --player "$api,prompt-price=1,completion-price=100,max-tokens=1000" "${entrants[@]}" --budget 0.35 --journal j | cmp - games
    serve no-usage
    fails_with 0 'spent $0.90' arena --player "$api,prompt-price=1,completion-price=100" "${entrants[@]}" --budget 1
    holds requests.jsonl 'length == 1'
}

@test "an aborted game is retried once, after the match's other games" {
    serve status:400 say:no say:no status:400
    arena --player "$api,prompt-price=0,completion-price=0" --anchor rung:100 --anchor-games 1 --concurrency 1 >games
    holds games 'map([.color, .result]) == [["white", "*"], ["black", "1-0"], ["white", "*"]]'
}

@test "the game limit counts games against removed entrants, and an anchor cannot become a player" {
    serve say:no
    local reasoning=(--player "$api,reasoning=low,prompt-price=0,completion-price=0" --reasoning-games 1 --journal j)
    arena "${reasoning[@]}" --anchor "$(anchor near 1500)" >games
    arena "${reasoning[@]}" --anchor "$(anchor other 1500)" | cmp - games
    fails_with 1 "near was an anchor in the journal's games" arena "${reasoning[@]}" --player material,name=near
}

@test "a dry run sends nothing, needs no key, and gives the expected cost" {
    serve say:e2e4
    CHESSPIPE_KEY_127_0_0_1=sk-own-secret arena --dry-run --journal j --player "$api,prompt-price=1,completion-price=5" --player "$api,name=unpriced" \
        --anchor "$(anchor near 1500)" >out 2>log
    holds out 'map([.most_games, .cost_per_game, .expected_cost]) == [[30, 0.024, 0.72], [30, 1, 30], [40, 0, 0]]'
    grep -qF 'expect to spend $30.72' log
    [[ ! -e requests.jsonl && ! -e j ]]
}

@test "a player whose API fails is dropped with no losses, and the others play on" {
    serve status:402
    fails_with 1 "acme/one got no more games" arena --player "$api" --player material --anchor "$(anchor near 1500)"
    "$bin/rate" --min-games 0 <<<"$output" >out
    holds out 'map({(.player): .games_played}) | add == {"acme/one": 0, material: 20, near: 20}'
}

@test "Maia can be an anchor, as lc0 with a one-node search" {
    starts 1 >openings
    printf '%s\n' 'info depth 1 seldepth 1 time 9 nodes 1 score cp 17 tbhits 0 pv e2e4' 'bestmove e2e4' >lc0-output
    MOCK_NAME='Lc0 v0.31.2' MOCK_OPTIONS='option name WeightsFile type string default <autodiscover>' MOCK_REPLAY=lc0-output \
        arena --player material --openings openings --max-plies 1 --anchor-games 1 \
        --anchor "uci:$mock,option.WeightsFile=maia-1900.pb.gz,nodes=1,name=maia-1900,rating=1816,scale=lichess-classical" >games
    grep -x 'setoption name WeightsFile value maia-1900.pb.gz' mock.log
    grep -x 'go nodes 1' mock.log
    holds games 'any(.white == "maia-1900" and .moves == ["e2e4"])'
    "$bin/rate" --system mle games >out
    holds out 'map(.fide_estimate) == [1560, null]'
}

@test "mistakes in --player and --anchor are reported" {
    fails_with 2 "needs a --player and another" arena --player random
    fails_with 2 "anchor 1 has a rating, so it needs scale=" arena --player material --anchor random,rating=400
    fails_with 2 "make it an anchor" arena --player material --player random,rating=400
    fails_with 1 "the anchor random needs rating=" arena --player material --anchor random
    fails_with 1 "random is entered twice" arena --player random --player random
}

@test "a journal of version 1 opens" {
    cp "$fixtures/play/arena-v1.journal" j
    fails_with 0 'spent $0.0007 of $10' arena --player material --anchor "$(anchor near 1500)" --journal j --max-games 3 --max-plies 6 \
        --openings <(starts 1)
    holds <(echo "$output") 'map(.player) == ["acme/one", "acme/one", "material"]'
}

@test "make arena's script plays, rates and builds the site" {
    sed 's/^budget.*/max-games = 6\nmax-plies = 16/; s/^nodes.*/nodes = 200/' "$root/configs/arena.ini" >arena.ini
    CONFIG=arena.ini RUN="my run" "$root/pipelines/arena.sh" >table
    grep -q constrained table
    holds "my run/site/api/games.json" '.[0] | length == 6'
    serve status:402
    sed -i "s|^player = model.*|player = $api,prompt-price=0,completion-price=0|" arena.ini
    CONFIG=arena.ini RUN=second fails_with 1 "only the games that it finished" "$root/pipelines/arena.sh"
    [[ -f second/site/index.html ]]
    cp second/games.jsonl before
    sed -i 's/^player = material/player = nobody/' arena.ini
    CONFIG=arena.ini RUN=second fails_with 1 "there are no games" "$root/pipelines/arena.sh"
    cmp before second/games.jsonl
}

@test "by default a random mover is rated near its rating on the ladder" {
    "$bin/arena-play" --player random --anchor rung:80 --anchor rung:0 | "$bin/rate" >out
    holds out 'map(select(.player == "random")) | length == 1 and (.[0] | .system == "mle" and .rating < 200 and .rating > -900)'
}
