#!/usr/bin/env bash
# usage: ladder.sh [GAMES]    Writes data/ladder.jsonl to stdout: each rung plays the one above it, from Stockfish's
# weakest setting down, and their scores chain the ratings. The errors add up on the way.
set -euo pipefail
shopt -s inherit_errexit
bin=$(dirname "$0")/../bin games=${1:-200} rungs=(0 5 10 20 30 45 60 80 100)
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

for ((i = 1; i < ${#rungs[@]}; i++)); do
    "$bin/elo-play" --player "rung:${rungs[i]}" --opponent "rung:${rungs[i - 1]}" --games "$games" --seed "$i" \
        --manifest "$scratch/$i.json" |
        jq -sc --argjson rung "${rungs[i]}" '
            map(if .result == "1/2-1/2" then 0.5 elif (.result == "1-0") == (.color == "white") then 1 else 0 end) |
            (add / length) as $score |
            if $score == 0 or $score == 1 then error("rung \($rung) has no finite rating; play more games") else . end |
            {$rung, games: length, $score, variance: (map(pow(. - $score; 2)) | add / length / length)}' >>"$scratch/steps"
done

jq -sc --slurpfile first "$scratch/1.json" '
    $first[0].opponents[0] as $top |
    [foreach .[] as $step ({rating: $top.rating, variance: 0};
        ($step.score | [400 * (. / (1 - .) | log10), 400 / (10 | log) / . / (1 - .)]) as [$gap, $slope] |
        {rating: (.rating + $gap), variance: (.variance + $slope * $slope * $step.variance)};
        {rung: $step.rung, rating: (.rating | round), margin: (1.96 * (.variance | sqrt) | round), games: $step.games, score: $step.score})] |
    reverse[], {rung: 0, rating: $top.rating, margin: 0} | {ladder_version: 1, engine: $top.engine.name} + .' "$scratch/steps"
