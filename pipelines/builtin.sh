#!/usr/bin/env bash
# usage: PUZZLES=FILES PGN=FILES TEST=FILES [EVALS=FILES] [CONFIG=FILE] [RUN=DIR] builtin.sh
# Train the built-in model on puzzles, games and their mirror images, then test it. A rerun resumes.
source "$(dirname "$0")/lib/common.sh"
config=${CONFIG:-${bin%/bin}/configs/builtin.ini} run=${RUN:-runs/builtin}

[[ -n ${PUZZLES:-} && -n ${PGN:-} && -n ${TEST:-} ]] ||
    die "give PUZZLES=FILES and PGN=FILES, from https://database.lichess.org, and TEST=FILES of puzzles to test on"
declare -a puzzle_files game_files test_files eval_files=()
find_files puzzle_files PUZZLES
find_files game_files PGN
find_files test_files TEST
[[ -z ${EVALS:-} ]] || find_files eval_files EVALS

# The stages `drawn`, `given` and `frozen` supply the held-out data. `drawn` is the first file of PUZZLES, split by
# theme into training, validation and test puzzles. `given` is the puzzles of TEST. `frozen` is positions from games.
drawn() { with puzzle-read -- "${puzzle_files[0]}"; }
given() { config=/dev/null read_puzzles "${test_files[@]}"; }
frozen() { frozen_positions "${game_files[@]}"; }

tests() { cat "$run/given.jsonl" && only test "$run"/{drawn,frozen}.jsonl; }
# remove_leaks FILE...: drops the positions of these files, and their mirror images, from stdin.
remove_leaks() { "$bin/leak-filter" --mirrored --ignore-splits "${@/#/--against=}"; }
validation() { only validation "$run"/{drawn,frozen}.jsonl | remove_leaks "$run/tests.jsonl"; }

# every N FILE: prints every Nth record.
every() { awk -v n="$1" 'NR % n == 0' "$2"; }
# after PLAYER: replaces each position of stdin by the position after that player's move.
after() { "$bin/gen-move" --player "$1" | "$bin/perturb" --play; }

sampled() { with pgn-sample -- "${game_files[@]}" | by_game | only train; }
puzzles() {
    only train "$run/drawn.jsonl"
    config=/dev/null read_puzzles "${puzzle_files[@]:1}" | not_held_out
}

# People resign lost games, so a shallow Stockfish plays some of their endgames to the end.
endings() {
    local starts=$run/starts.jsonl
    awk '/"phase":"endgame"/ && endgames++ % 400 == 0' "$run/sampled.jsonl" | jq -c '{fen}' >"$starts"
    [[ -s $starts ]] || return 0
    rm -f "$run/endings.pgn"
    "$bin/elo-play" --player stockfish:depth=4,option.Hash=1 --opponent random --opponent stockfish:depth=2,option.Hash=1 \
        --openings "$starts" --games "$((2 * $(wc -l <"$starts")))" --max-plies 80 --pgn "$run/endings.pgn" >/dev/null
    "$bin/pgn-sample" --all "$run/endings.pgn"
}

# A search must judge the positions after bad moves, such as the `material` player's captures of defended pieces, and
# those in which a tactic has begun. Games and puzzles have few of either.
labelled() {
    {
        only validation "$run/frozen.jsonl" | remove_leaks "$run/tests.jsonl"
        cat "$run"/{sampled,endings}.jsonl
        every 5 "$run/sampled.jsonl" | after material
        every 9 "$run/sampled.jsonl" | after random
        every 7 "$run/puzzles.jsonl" | "$bin/perturb" --play
        every 17 "$run/puzzles.jsonl" | after material
    } | with sf-label --journal "$run/labels-${inputs_hash::12}.journal"
}

# Positions with an %eval need no label. They also teach the move that was played, so they come from strong players, and
# are at most as many as the sample.
annotated() {
    with pgn-sample --all --min-elo 2000 -- "${game_files[@]}" |
        awk -v most="$(wc -l <"$run/sampled.jsonl")" '/"white_eval_cp"|^{"failure_version"/ { if (kept++ == most) exit; print }' |
        unfinished | by_game | sed '/"split":"train"/!d'
}

# The puzzles teach moves. Those that end in mate also teach the value, which is the number of moves that are left.
examples() {
    not_held_out <"$run/labelled.jsonl"
    sed '/"mateIn/d' "$run/puzzles.jsonl"
    sed '/"mateIn/!d' "$run/puzzles.jsonl" |
        jq -c 'if .puzzle_length and .index then
            .white_eval_cp = (100000 - .puzzle_length + .index) * (if .fen | contains(" w ") then 1 else -1 end) else . end'
    annotated
    ((!${#eval_files[@]})) || with eval-read -- "${eval_files[@]}"
}

positions() {
    { cat "$run/examples.jsonl" && "$bin/perturb" --mirror "$run/examples.jsonl"; } | remove_leaks "$run"/{tests,validation}.jsonl
    only validation "$run/labelled.jsonl"
    sed '/"solution"/!d' "$run/validation.jsonl"
}

new() { rm -rf "$run/new" && with model-init --out "$run/new"; }
steps() { with model-train --model "$run/new" --out "$run" --manifest "$run/steps.json" "$run/positions.jsonl"; }

solve() { with puzzle-solve --model "$run/final" --manifest "$run/$1.json"; }
solved() { solve solved <"$run/given.jsonl"; }
themes() { only test "$run/drawn.jsonl" | solve themes; }
scored() { both_selections "$run/frozen.jsonl" board --model "$run/final" | with score-sf --cache "$run/labels.db"; }
games() { with elo-play --model "$run/final" --manifest "$run/games.json"; }

stages=(drawn given frozen tests validation sampled puzzles endings labelled examples positions new steps solved themes scored games)
outputs=("${stages[@]/%/.jsonl}" new starts.jsonl endings.pgn 'labels-*.journal' {report,themes}.html)
extra_inputs="${#puzzle_files[@]} ${#game_files[@]} ${#eval_files[@]}" \
    begin_run "${puzzle_files[@]}" "${game_files[@]}" "${eval_files[@]}" "${test_files[@]}"
[[ -d $run/final ]] || rm -f "$run/steps.jsonl"
for name in "${stages[@]}"; do
    stage "$name"
    [[ $name != labelled ]] || rm -f "$run"/labels-*.journal
done

write_atomically "$run/report.html" with report --format html --manifest "$run/steps.json" --manifest "$run/games.json" \
    "$run"/{solved,scored,games,steps}.jsonl
write_atomically "$run/themes.html" with report --format html --manifest "$run/themes.json" "$run/themes.jsonl"
for name in solved themes scored games; do
    with report --format text "$run/$name.jsonl"
done
echo "The model: $(realpath "$run/final")"
