#!/usr/bin/env bats
# --budget is a guarantee in every program that can spend.
# shellcheck disable=SC2016,SC2154
load ../support/common
load ../support/engine
load ../support/service

# spend PROGRAM ITEMS [OPTION...]: runs the program on work that takes 40 requests.
spend() {
    local player=(--player "$api${2:+,$2}") field=(--openings one --max-plies 1)
    starts 1 >one
    starts 40 'solution: "e2e4"' >forty
    case $1 in
    elo-play) "$bin/$1" "${player[@]}" "${field[@]}" --opponent random --games 80 "${@:3}" ;;
    arena-play) "$bin/$1" "${player[@]}" "${field[@]}" --anchor random,rating=400,scale=test --anchor-games 40 "${@:3}" ;;
    *) "$bin/$1" "${player[@]}" "${@:3}" forty ;;
    esac
}

programs=(gen-move puzzle-solve elo-play arena-play)

@test "with no prices and no limit on tokens, what is billed stays within the budget, over reruns too" {
    export CHESSPIPE_KEY_127_0_0_1=sk-own-secret
    for program in "${programs[@]}"; do
        serve verbose
        rm -f billed
        for _ in 1 2; do
            run spend "$program" "" --budget 3 --journal "$program.journal"
            [[ $output == *"raise --budget"* && ($status == 1 || $program == arena-play) ]]
        done
        holds billed 'add | . > 1 and . <= 3.000001'
    done
}

@test "with prices, concurrent requests stay within the budget, which is 10 dollars by default" {
    serve verbose
    fails_with 1 'of the budget of $10 is spent' spend gen-move prompt-price=0,completion-price=15
    holds billed 'add | . > 9 and . <= 10.000001'
}

@test "a paid service that does not say what it costs is not asked twice" {
    for program in "${programs[@]}"; do
        serve hidden
        fails_with 1 "does not say what its replies cost" spend "$program" ""
        holds requests.jsonl 'length == 1'
        serve say:e2e4
        CHESSPIPE_KEY_127_0_0_1=sk-own-secret fails_with 1 "give prompt-price=" spend "$program" ""
        holds requests.jsonl 'length == 1'
    done
}

@test "a local server that costs nothing needs no prices and no budget" {
    for program in "${programs[@]}"; do
        serve say:e2e4
        spend "$program" "" --budget 0 --manifest m >/dev/null
        holds m '.[0].spent == 0'
        holds requests.jsonl 'length >= 10 and all(.body | has("max_tokens") | not)'
    done
}

@test "a provider's BYOK bill is counted, and reasoning outside completion_tokens is counted once" {
    local -A costs=([byok]=0.5 [not-byok]=0.5 [reasons-beside]=0.30015 [reasons-in-total]=0.30015 [say:e2e4]=0.00015)
    for step in "${!costs[@]}"; do
        serve "$step"
        spend gen-move prompt-price=0,completion-price=15 --limit 1 --manifest m >out
        holds out ".[0].cost == ${costs[$step]}"
        holds m ".[0].spent == ${costs[$step]}"
    done
    serve byok
    spend arena-play "" >/dev/null
    holds requests.jsonl 'length | . > 5 and . * 0.5 <= 10'
}

@test "a limit that the budget set is dropped if the model cannot write that much" {
    serve strict
    spend gen-move prompt-price=1,completion-price=100,tries=1 --limit 2 >out
    holds out 'map(.move) == ["e2e4", "e2e4"]'
    serve capped
    spend gen-move prompt-price=1,completion-price=100,tries=1 >out
    holds out 'length == 40 and all(.legal)'
}

@test "a reply with no usage, or a gateway timeout, is charged its whole reservation" {
    serve uncounted
    fails_with 1 "raise --budget" spend gen-move prompt-price=3,completion-price=15 --budget 3
    holds billed 'add | . > 0 and . <= 3'
    serve status:504
    fails_with 1 "raise --budget" spend gen-move prompt-price=0,completion-price=15,max-tokens=50000 --budget 2
    holds requests.jsonl 'length == 2'
}

@test "one free reply does not make a service free" {
    serve free verbose
    CHESSPIPE_KEY_127_0_0_1=sk-own-secret fails_with 1 "raise --budget" spend gen-move "" --budget 1
    holds billed 'add | . > 0 and . <= 1.000001'
}

@test "shards, and the modes of make puzzles, share one budget" {
    serve verbose
    for shard in 1 2; do
        fails_with 1 "raise --budget" spend elo-play prompt-price=0,completion-price=15 --budget 4 --shard $shard/2
    done
    holds billed 'add | . > 2 and . <= 4.000001'
    rm billed
    printf '[puzzle-solve]\nbudget = 2\nmax-attempts = 1\n' >profile.ini
    head -n 1 "$fixtures/puzzles/mates.jsonl" >mate.jsonl
    CONFIG=profile.ini PUZZLES=mate.jsonl RUN=run PLAYER="$api,prompt-price=0,completion-price=15" \
        fails_with 1 "raise --budget" "$root/pipelines/puzzles.sh"
    holds billed 'add | . > 1 and . <= 2.000001'
    sed -i 's/budget = 2/budget = 6/' profile.ini
    CONFIG=profile.ini PUZZLES=mate.jsonl RUN=run PLAYER="$api,prompt-price=0,completion-price=15" \
        "$root/pipelines/puzzles.sh" >table
    holds billed 'map(select(. == 0.75)) | length == 4'
}
