#!/usr/bin/env bash
# usage: [STOCKFISH=PATH] [GAMES=N] ladder.sh
# Measure the ratings of the ladder's rungs for one version of Stockfish.
# Each rung plays the next stronger rung, from Stockfish's weakest setting down. The rating gaps are summed,
# so their errors add up. The output also keeps the rungs of other versions; name it in CHESSPIPE_LADDER to use it.
source "$(dirname "$0")/lib/common.sh"
games=${GAMES:-200} rungs=(0 5 10 20 30 45 60 80 100)
known=${CHESSPIPE_LADDER:-${bin%/bin}/data/ladder.jsonl} steps=() manifest=$(mktemp)

for ((i = 1; i < ${#rungs[@]}; i++)); do
    steps[i]=$("$bin/elo-play" --player "rung:${rungs[i]}" --opponent "rung:${rungs[i - 1]}" --games "$games" --seed "$i" \
        ${STOCKFISH:+--stockfish "$STOCKFISH"} --manifest "$manifest" |
        jq -sc --argjson rung "${rungs[i]}" '
            map(if .result == "1/2-1/2" then 0.5 elif (.result == "1-0") == (.color == "white") then 1 else 0 end) |
            (add / length) as $score |
            if $score == 0 or $score == 1 then error("rung \($rung) has no finite rating; play more games") else . end |
            {$rung, games: length, $score, variance: (map(pow(. - $score; 2)) | add / length / length)}')
    ((i > 1)) || top=$(jq -c '.opponents[0]' "$manifest")
    rm -f "$manifest"
done

# Keep other engines' rungs. Then turn each score s into an Elo gap, 400 log10(s / (1 - s)), and sum the gaps and
# their variances (by the delta method) from the top rung down.
jq -c --argjson top "$top" 'select(.engine != $top.engine.name)' "$known"
jq -sc --argjson top "$top" '
    [foreach .[] as $step ({rating: $top.rating, variance: 0};
        ($step.score | [400 * (. / (1 - .) | log10), 400 / (10 | log) / . / (1 - .)]) as [$gap, $slope] |
        {rating: (.rating + $gap), variance: (.variance + $slope * $slope * $step.variance)};
        {rung: $step.rung, rating: (.rating | round), margin: (1.96 * (.variance | sqrt) | round), games: $step.games, score: $step.score})] |
    reverse[], {rung: 0, rating: $top.rating, margin: 0} | {ladder_version: 1, engine: $top.engine.name} + .' <<<"${steps[*]}"
