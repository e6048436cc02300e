#!/usr/bin/env bash
# usage: PUZZLES=FILES PGN=FILES TEST=FILES [CONFIG=FILE] [RUN=DIR] builtin.sh
# Train the built-in model on puzzles, games and their mirror images, then test it. A rerun resumes.
source "$(dirname "$0")/lib/common.sh"
config=${CONFIG:-${bin%/bin}/configs/builtin.ini} run=${RUN:-runs/builtin}

[[ -n ${PUZZLES:-} && -n ${PGN:-} && -n ${TEST:-} ]] ||
    die "give PUZZLES=FILES and PGN=FILES, from https://database.lichess.org, and TEST=FILES of puzzles to test on"
declare -a puzzle_files game_files test_files
find_files puzzle_files PUZZLES
find_files game_files PGN
find_files test_files TEST

# The stages `drawn`, `given` and `frozen` supply the held-out data. `drawn` is the first file of PUZZLES, split by
# theme into training, validation and test puzzles. `given` is the puzzles of TEST. `frozen` is positions from games.
drawn() { with puzzle-read -- "${puzzle_files[0]}"; }
given() { config=/dev/null read_puzzles "${test_files[@]}"; }
frozen() { frozen_positions "${game_files[@]}"; }

tests() { cat "$run/given.jsonl" && only test "$run"/{drawn,frozen}.jsonl; }
# remove_leaks FILE...: drops the positions of these files, and their mirror images, from stdin.
remove_leaks() { "$bin/leak-filter" --mirrored --ignore-splits "${@/#/--against=}"; }
validation() { only validation "$run"/{drawn,frozen}.jsonl | remove_leaks "$run/tests.jsonl"; }

examples() {
    only train "$run/drawn.jsonl"
    config=/dev/null read_puzzles "${puzzle_files[@]:1}" | not_held_out
    with pgn-sample --all -- "${game_files[@]}" | by_game | only train
}

positions() {
    {
        examples
        examples | "$bin/perturb" --mirror
    } | remove_leaks "$run"/{tests,validation}.jsonl
    cat "$run/validation.jsonl"
}

new() { rm -rf "$run/new" && with model-init --out "$run/new"; }
steps() { with model-train --model "$run/new" --out "$run" --manifest "$run/steps.json" "$run/positions.jsonl"; }

solve() { with puzzle-solve --model "$run/final" --manifest "$run/$1.json"; }
solved() { solve solved <"$run/given.jsonl"; }
themes() { only test "$run/drawn.jsonl" | solve themes; }
scored() { both_selections "$run/frozen.jsonl" board --model "$run/final" | with score-sf --cache "$run/labels.db"; }
games() { with elo-play --model "$run/final" --manifest "$run/games.json"; }

stages=(drawn given frozen tests validation positions new steps solved themes scored games)
outputs=("${stages[@]/%/.jsonl}" new {report,themes}.html)
extra_inputs="${#puzzle_files[@]} ${#game_files[@]}" begin_run "${puzzle_files[@]}" "${game_files[@]}" "${test_files[@]}"
[[ -d $run/final ]] || rm -f "$run/steps.jsonl"
for name in "${stages[@]}"; do
    stage "$name"
done

write_atomically "$run/report.html" with report --format html --manifest "$run/steps.json" --manifest "$run/games.json" \
    "$run"/{solved,scored,games,steps}.jsonl
write_atomically "$run/themes.html" with report --format html --manifest "$run/themes.json" "$run/themes.jsonl"
for name in solved themes scored games; do
    with report --format text "$run/$name.jsonl"
done
echo "The model: $(realpath "$run/final")"
